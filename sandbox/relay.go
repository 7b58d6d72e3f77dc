package sandbox

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/control"
)

// The relay is lines of JSON on the stdio of the ralph that runs a loop inside.
// The host sends a handover and then orders; the sandbox sends messages. After
// each parcel it waits for an Ack, so its work is never ahead of the host's journal.

// handover starts a run.
type handover struct {
	// Job is the caller's, and is passed through.
	Job            json.RawMessage
	History        control.Parcel
	Clone, Crashed bool
}

type order struct {
	Parcel         *control.Parcel `json:",omitempty"`
	Ack, Interrupt bool            `json:",omitempty"`
}

// message has one field set.
type message struct {
	Parcel *control.Parcel `json:",omitempty"`
	Agent  *agentMessage   `json:",omitempty"`
	Log    *logChunk       `json:",omitempty"`
}

type agentMessage struct {
	Worker int
	Event  agent.Event
}

// logChunk is a part of a run file.
type logChunk struct {
	Name   string
	Offset int64
	Data   []byte
}

// Limits on what a sandbox may send.
const (
	// maxMessage has room for the largest set of pinned files.
	maxMessage      = 96 << 20
	maxAgentMessage = 1 << 20
	// maxEvents is how many bytes of events, and maxLogs of run files, one run may write to the host.
	maxEvents   = 1 << 30
	maxLogs     = 1 << 30
	maxLogFiles = 100_000
)

// decoder reads a sandbox's messages. Whatever it returns is safe to act on.
type decoder struct {
	lines      *bufio.Scanner
	eventBytes int
}

func newDecoder(r io.Reader) *decoder {
	d := &decoder{lines: bufio.NewScanner(r)}
	d.lines.Buffer(nil, maxMessage)
	return d
}

// next returns the next message, checked against the state that current gives, or io.EOF.
func (d *decoder) next(current func() (loop.State, error)) (message, error) {
	var m message
	if !d.lines.Scan() {
		return m, cmp.Or(d.lines.Err(), io.EOF)
	}
	if err := json.Unmarshal(d.lines.Bytes(), &m); err != nil {
		if !d.lines.Scan() { // a container that dies tears its last line
			return m, cmp.Or(d.lines.Err(), io.EOF)
		}
		return m, errors.New("the sandbox sent something that is no message")
	}
	s, err := current()
	switch {
	case err != nil:
		return m, err
	case m.Parcel != nil:
		m, err = message{Parcel: m.Parcel}, d.checkEvents(s, m.Parcel.Events)
	case m.Agent != nil && m.Agent.Worker >= 0 && m.Agent.Worker < len(s.Workers) && len(d.lines.Bytes()) <= maxAgentMessage:
		m.Log = nil
	case m.Agent == nil && m.Log != nil && isLog(m.Log.Name) && m.Log.Offset >= 0 && m.Log.Offset <= maxLogs:
	default:
		err = errors.New("it is out of bounds")
	}
	if err != nil {
		return message{}, fmt.Errorf("the sandbox sent a message that ralph refuses: %w", err)
	}
	return m, nil
}

// checkEvents makes sure that events can follow s, and takes out of them what only a person may do.
func (d *decoder) checkEvents(s loop.State, events []loop.Event) error {
	for i := range events {
		e := &events[i]
		e.At = time.Now() // the sandbox's clock decides nothing here
		data, err := json.Marshal(e)
		var fields map[string]json.RawMessage
		if err := errors.Join(err, json.Unmarshal(data, &fields), s.Admits(*e)); err != nil {
			return err
		}
		d.eventBytes += len(data)
		delete(fields, "why")
		switch {
		case d.eventBytes > maxEvents:
			return fmt.Errorf("its events are over the limit of %d MiB", maxEvents>>20)
		case len(fields) != 2: // the time, and one more
			return errors.New("an event says one thing")
		case e.RolledBack != nil, e.Ended != nil && !slices.Contains(endings(), e.Ended.Status), e.Ran != nil && !plausible(e.Ran.Usage):
			return errors.New("no runner records such an event")
		case e.Began != nil:
			// The sandbox waits for an answer before it calls the agent.
			if end, spent := overLimit(s, *e.Began); spent {
				return &loop.StopCause{End: end}
			}
		case e.Resumed != nil:
			e.Resumed = &loop.Resume{Reached: e.Resumed.Reached}
		}
		if !s.Status.Live() && e.Noted == nil {
			// A request can cross the end on its way; nothing may undo the end.
			*e = loop.Event{At: e.At, Noted: &loop.Note{Text: "An event came after the loop's end, and was dropped."}}
		}
		s = s.Apply(*e)
	}
	return nil
}

// overLimit returns the end of a loop that has no iteration, money or tokens left for turn.
func overLimit(s loop.State, turn loop.Turn) (loop.End, bool) {
	if most := s.Contract.Limits.Iterations; most > 0 && s.Iteration >= most && turn.Task != loop.ReviewTask {
		return loop.End{Status: loop.StatusLimit, Reason: "reached the limit of " + loop.Plural(most, "iteration")}, true
	}
	s.Contract.Limits.Time = 0 // supervise enforces it, and lets the work in flight come back
	return s.Exhausted(s.UpdatedAt)
}

func endings() []loop.Status {
	return []loop.Status{loop.StatusCompleted, loop.StatusLimit, loop.StatusBlocked, loop.StatusStopped, loop.StatusFailed, loop.StatusInterrupted}
}

// plausible refuses a usage that would give spending back, or overflow its sum.
func plausible(u loop.Usage) bool {
	counts := []int64{u.Input, u.CacheRead, u.CacheWrite, u.Output}
	return u.Cost() >= 0 && u.Cost() < math.MaxInt32 && slices.Min(counts) >= 0 && slices.Max(counts) < 1<<40
}

// isLog reports whether the sandbox may write a run file of that name: a
// turn's, a script's, a service's or a rejected edit, and none that a tool would act on.
func isLog(name string) bool {
	switch {
	case !filepath.IsLocal(name) || name != path.Clean(name) || len(name) > 1000:
		return false
	case strings.HasPrefix(name, "rejected/"):
		return strings.HasSuffix(name, ".rejected") && !strings.Contains(strings.ToLower(name), "/.git/")
	}
	return name == "scripts.log" || name == "services.log" ||
		name[0] >= '0' && name[0] <= '9' && !strings.Contains(name, "/") && (path.Ext(name) == ".log" || path.Ext(name) == ".md")
}

// isRequest reports whether an event of the host's journal is one that the sandbox must obey.
func isRequest(e loop.Event) bool {
	return e.Requested != "" || e.Steered != "" || e.Resumed != nil || e.Skipped != nil || e.Reopened != nil || e.Learned != nil
}
