package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/land"
	"ralph/sandbox/internal/link"
)

const (
	// stopGrace is the time that the ralph inside gets to stop its agent and send the last of its work.
	stopGrace = 45 * time.Second
	// exitGrace is the time that a loop's last scripts get.
	exitGrace = 15 * time.Minute
)

// run is the host's end of the relay, for one run of a loop.
type run struct {
	*session
	box    *container
	loop   *control.Loop
	mirror *control.Mirror
	// clone is nil for a loop on the real work tree.
	clone *clone

	writing sync.Mutex
	orders  *json.Encoder
	// abort ends the relay, for a reason.
	abort context.CancelCauseFunc
	// paused says that a person on the host has asked for a pause.
	paused   atomic.Bool
	deadline sync.Once

	// end is the sandbox's own, after which all its work is back. The host records it
	// last, so that whoever waits for it finds the container stopped and the tree checked.
	end     *loop.End
	landed  bool
	logRoom int64
	// logs holds the size of each run file that has come.
	logs map[string]int64
}

// relay runs the ralph inside until it exits. It returns why the loop ends, which is never nil.
func (r *run) relay(ctx context.Context, first handover, secrets []string) (err error) {
	if first.History, err = r.mirror.Outgoing(); err != nil {
		return err
	}
	stdin, orders := io.Pipe()
	messages, stdout := io.Pipe()
	r.orders, r.logRoom, r.logs = json.NewEncoder(orders), maxLogs, map[string]int64{}
	// From here on an interruption is a message, so that the work in flight still comes back.
	relaying, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	r.abort = abort
	defer context.AfterFunc(relaying, func() { _, _ = messages.Close(), orders.Close() })()
	var background sync.WaitGroup
	received := make(chan error, 1)
	go func() {
		err := r.receive(relaying, messages)
		if err != nil {
			abort(err)
		}
		received <- err
	}()
	background.Go(func() {
		r.send(first)
		r.forward(relaying, first.History)
	})
	background.Go(func() { r.supervise(ctx, relaying) })

	complaint := "no message"
	stderr := &lines{emit: func(line string) { complaint = line }}
	code, err := r.link.Run(relaying, link.Command{
		Argv: []string{insideBinary, "sandbox", LoopCommand}, Dir: r.instance.Config.Workspace, Contain: true,
		Env:   slices.Concat(r.env(), secrets, []string{"RALPH_STATE_DIR=" + insideState}),
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
	})
	_, _ = stdout.Close(), stdin.Close()
	<-received
	cause := context.Cause(relaying)
	abort(nil)
	_ = orders.Close()
	background.Wait()
	stderr.flush()
	switch {
	case r.end != nil:
		return &loop.StopCause{End: *r.end}
	case err != nil && (cause == nil || errors.Is(cause, link.ErrBroken)), cause == nil && code == killed:
		return &loop.StopCause{End: loop.End{Status: loop.StatusInterrupted, Reason: "its container stopped", Unfinished: true}}
	}
	return cmp.Or(cause, fmt.Errorf("ralph in the sandbox ended with exit code %d: %s", code, loop.Headline(complaint)))
}

// killed is the exit code of a process that the engine, or the lack of memory, killed.
const killed = 128 + 9

func (r *run) send(value any) {
	r.writing.Lock()
	defer r.writing.Unlock()
	_ = r.orders.Encode(value) // if the sandbox has gone, its exit says so
}

// forward passes on what other processes ask of the loop, and a person's edits while it is paused.
func (r *run) forward(ctx context.Context, last control.Parcel) {
	for ctx.Err() == nil {
		changed := r.loop.Project.Changed()
		parcel, err := r.mirror.Outgoing()
		if err != nil {
			r.abort(err)
			return
		}
		parcel.Events = slices.DeleteFunc(parcel.Events, func(e loop.Event) bool { return !isRequest(e) })
		if parcel.PauseFile || slices.ContainsFunc(parcel.Events, func(e loop.Event) bool { return e.Requested == loop.RequestPause }) {
			r.paused.Store(true)
		}
		if len(parcel.Events) > 0 || parcel.PauseFile != last.PauseFile {
			r.send(order{Parcel: &parcel})
			last = parcel
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// supervise enforces a signal, a cancel and the time limit, whatever the sandbox makes of them.
func (r *run) supervise(signalled, relaying context.Context) {
	watching, stop := r.loop.Interruptible(relaying)
	defer stop()
	var cause error
	select {
	case <-signalled.Done():
		cause = context.Canceled
		go r.send(order{Interrupt: true})
	case <-watching.Done():
		cause = context.Cause(watching)
	}
	r.abortAfter(relaying, stopGrace, cause)
}

// abortAfter ends the relay in a while, unless ctx has ended by then.
func (r *run) abortAfter(ctx context.Context, wait time.Duration, cause error) {
	timer := time.AfterFunc(wait, func() { r.abort(cause) })
	context.AfterFunc(ctx, func() { timer.Stop() })
}

// receive takes in the sandbox's messages until they end.
func (r *run) receive(ctx context.Context, messages io.Reader) error {
	for d := newDecoder(messages); ; {
		m, err := d.next(r.loop.State)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case m.Agent != nil:
			r.mirror.Agent(m.Agent.Worker, m.Agent.Event)
		case m.Log != nil:
			r.writeLog(*m.Log)
		default:
			if err := r.take(ctx, *m.Parcel); err != nil {
				return err
			}
			r.send(order{Ack: true})
		}
	}
}

// take records a parcel, but only once the work that it speaks of is on the host.
func (r *run) take(ctx context.Context, parcel control.Parcel) error {
	s, err := r.loop.State()
	if err != nil {
		return err
	}
	if r.end != nil {
		parcel.Events = slices.DeleteFunc(parcel.Events, func(e loop.Event) bool { return e.Noted == nil })
	}
	var landed, setAside bool
	for _, e := range parcel.Events {
		r.relativeLogs(e)
		if e.Paused && !r.paused.Swap(false) && !r.box.bind {
			r.keepDeadline(ctx, s)
		}
		s = s.Apply(e)
		landed = landed || e.Judged != nil && e.Judged.Commit != ""
		setAside = setAside || e.Shelved != nil || e.Undid != nil || e.Ended != nil
	}
	if r.clone != nil {
		if !s.Status.Live() {
			r.clone.rescue(ctx, s)
		}
		if err := r.clone.fetch(ctx, s, setAside); err != nil {
			return loop.Problemf("bring the work back from the sandbox: %v", err).
				Fix("it is still there for `ralph resume`")
		}
		if landed && s.Contract.SCM.Push && r.clone.tip != "" {
			r.push(ctx, s.Branch)
		}
		if !s.Status.Live() && leftUncommitted(s) {
			r.loop.Note(loop.Note{Text: "What is not committed is at " + r.clone.workRef() + "."})
		}
	}
	parcel.Events = slices.DeleteFunc(parcel.Events, func(e loop.Event) bool { return e.Ended != nil })
	if err := r.mirror.Receive(ctx, parcel); err != nil {
		return err
	}
	if r.landed = r.landed || landed; !s.Status.Live() {
		r.end = &s.End
		r.abortAfter(ctx, exitGrace, nil)
	}
	return nil
}

func (r *run) push(ctx context.Context, branch string) {
	land.Publisher{Loop: r.loop.Loop}.Push(ctx, branch)
}

// keepDeadline holds a running loop to its present deadline. A pause stops the
// clock, and one that nobody on the host asked for must not buy the sandbox time.
func (r *run) keepDeadline(ctx context.Context, s loop.State) {
	if deadline, limited := s.Deadline(); limited {
		end, _ := s.Exhausted(deadline)
		r.deadline.Do(func() { r.abortAfter(ctx, time.Until(deadline), &loop.StopCause{End: end}) })
	}
}

// relativeLogs makes the paths of gate logs true on both sides.
func (r *run) relativeLogs(e loop.Event) {
	var gates []loop.GateResult
	if e.Judged != nil {
		gates = e.Judged.Gates
	} else if e.Checked != nil {
		gates = e.Checked.Gates
	}
	for i := range gates {
		gates[i].Log = strings.TrimPrefix(gates[i].Log, r.instance.Config.Workspace+"/")
	}
}

// writeLog adds to a run file. Losing one harms nothing.
func (r *run) writeLog(chunk logChunk) {
	if r.logRoom -= int64(len(chunk.Data)); r.logRoom < 0 || len(r.logs) >= maxLogFiles || chunk.Offset != r.logs[chunk.Name] || r.clone == nil {
		return
	}
	r.logs[chunk.Name] += int64(len(chunk.Data))
	root, err := r.mirror.RunDir()
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = root.MkdirAll(path.Dir(chunk.Name), 0o755)
	if file, err := root.OpenFile(chunk.Name, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteAt(chunk.Data, chunk.Offset)
		_ = file.Close()
	}
}
