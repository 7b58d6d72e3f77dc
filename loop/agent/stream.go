package agent

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"ralph/loop"
	"ralph/loop/proc"
)

// maxLine is the longest line that is read. A longer one reaches only Request.Raw.
const maxLine = 32 << 20

// lines splits a stream into lines, without making garbage of each.
type lines struct {
	// each must not keep the line.
	each    func(line []byte)
	pending []byte
	tooLong bool
}

const longLine, flood = 1 << 20, 32 << 10

func (l *lines) write(p []byte) {
	for len(p) > 0 {
		part, rest, complete := bytes.Cut(p, []byte{'\n'})
		switch size := len(l.pending) + len(part); {
		case l.tooLong || size > maxLine:
			l.tooLong, l.pending = true, nil
		case size > longLine && cap(l.pending) < maxLine:
			// Growing step by step would take several times the line. Untouched pages cost nothing.
			l.pending = append(make([]byte, 0, maxLine), l.pending...)
			fallthrough
		default:
			l.pending = append(l.pending, part...)
		}
		if p = rest; complete {
			l.flush()
		}
	}
}

func (l *lines) flush() {
	if line := bytes.TrimSpace(l.pending); len(line) > 0 {
		l.each(line)
	}
	if l.pending, l.tooLong = l.pending[:0], false; cap(l.pending) > longLine {
		l.pending = nil
	}
}

// sink is a stream of a transcript.
type sink struct {
	t    *transcript
	read func([]byte)
}

func (s sink) Write(p []byte) (int, error) {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.read(p)
	return len(p), nil
}

func (t *transcript) stdout() io.Writer {
	if t.backend.parse == nil {
		t.plain = newMessage(t.req.Prompt, keptOfOutput)
		t.out.each = func(line []byte) { t.said(string(line)) }
		return sink{t, func(p []byte) {
			t.record(p)
			t.progress()
			t.plain.write(p)
			t.show(p)
		}}
	}
	parse := t.backend.parse(t)
	t.out.each = func(line []byte) {
		switch {
		case t.verdict.Kind == loop.Finished && t.reason.Load() != nil:
			// The result stands, whatever a lingering CLI says about being stopped.
		case line[0] == '{' && line[len(line)-1] == '}':
			parse(borrow(line))
		case !t.worked:
			t.logged(string(line[:min(len(line), maxText)]))
		}
	}
	return sink{t, func(p []byte) {
		// In a flood, the disk and the parser each take about half the time.
		var recording sync.WaitGroup
		if len(p) > flood {
			recording.Go(func() { t.record(p) })
		} else {
			t.record(p)
		}
		t.out.write(p)
		recording.Wait()
	}}
}

// logged reads a line of standard output that is not an event, since some CLIs report a failure to start there.
func (t *transcript) logged(line string) {
	_, _ = fmt.Fprintln(&t.logTail, line)
	if t.backend.parseLog != nil {
		t.backend.parseLog(t, line)
	}
}

// show reports plain output. The whole lines of one write make one event, so that a flood stays cheap.
func (t *transcript) show(p []byte) {
	if t.req.OnEvent == nil {
		return
	}
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		shown := p[:end-1]
		if cut := len(shown) - maxDetail; len(shown) > maxText {
			shown = []byte(loop.Elide(string(shown[:maxDetail/2]), int64(cut), string(shown[cut+maxDetail/2:])))
		}
		t.said(string(t.out.pending) + string(shown))
		t.out.pending = t.out.pending[:0]
	}
	if len(t.out.pending) < maxText {
		t.out.pending = append(t.out.pending, p[end:]...)
	}
}

func (t *transcript) stderr() io.Writer {
	t.log.each = func(line []byte) { t.backend.parseLog(t, string(line)) }
	return sink{t, func(p []byte) {
		_, _ = t.logTail.Write(p)
		if t.plain != nil {
			t.record(p)
			t.progress()
		} else if t.backend.parseLog != nil {
			t.log.write(p)
		}
	}}
}

func (t *transcript) record(p []byte) {
	if t.req.Raw != nil {
		_, _ = t.req.Raw.Write(p)
	}
}

// flush reads what is left when the process has exited.
func (t *transcript) flush(exit proc.Exit) {
	t.out.flush()
	t.log.flush()
	if t.plain == nil {
		return
	}
	if t.message = t.plain.String(); exit.Code == 0 && !exit.Stopped {
		t.finished()
	}
}
