package agent

import (
	"bytes"
	"io"
	"strings"

	"ralph/loop"
	"ralph/loop/proc"
)

// maxLine is the longest line that is read. A longer one reaches only Request.Raw.
const maxLine = 32 << 20

// lines splits a stream into lines.
type lines struct {
	each    func(line string)
	pending strings.Builder
	tooLong bool
}

func (l *lines) write(p []byte) {
	for len(p) > 0 {
		part, rest, complete := bytes.Cut(p, []byte{'\n'})
		switch size := l.pending.Len() + len(part); {
		case l.tooLong || size > maxLine:
			l.tooLong = true
			l.pending.Reset()
		case size > 1<<20 && l.pending.Cap() < maxLine:
			// Growing step by step would take several times the line. Untouched pages cost nothing.
			l.pending.Grow(maxLine - l.pending.Len())
			fallthrough
		default:
			l.pending.Write(part)
		}
		if p = rest; complete {
			l.flush()
		}
	}
}

func (l *lines) flush() {
	if line := strings.TrimSpace(l.pending.String()); line != "" {
		l.each(line)
	}
	l.pending.Reset()
	l.tooLong = false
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
		t.out.each = func(line string) { t.said(line) }
		return sink{t, func(p []byte) {
			t.record(p)
			t.progress()
			t.plain.write(p)
			t.show(p)
		}}
	}
	parse := t.backend.parse(t)
	t.out.each = func(line string) {
		switch {
		case t.verdict.Kind == loop.Finished && t.reason.Load() != nil:
			// The result stands, whatever a lingering CLI says about being stopped.
		case strings.HasPrefix(line, "{") && strings.HasSuffix(line, "}"):
			parse(value(line))
		case !t.worked:
			_, _ = t.logTail.Write([]byte(line[:min(len(line), maxText)] + "\n")) // Some CLIs report a failure to start here.
		}
	}
	return sink{t, func(p []byte) {
		t.record(p)
		t.out.write(p)
	}}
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
		t.said(t.out.pending.String() + string(shown))
		t.out.pending.Reset()
	}
	if t.out.pending.Len() < maxText {
		t.out.pending.Write(p[end:])
	}
}

func (t *transcript) stderr() io.Writer {
	t.log.each = func(line string) { t.backend.parseLog(t, line) }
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
