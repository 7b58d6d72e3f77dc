package agent

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"ralph/loop"
	"ralph/loop/proc"
)

// largeWrite is a size in bytes. If a CLI prints more than this at once, the output is copied to [Request.Raw] in
// parallel with the parsing.
const largeWrite = 32 << 10

// output reads the standard output and standard error of a CLI, and reports what they hold to a transcript.
type output struct {
	transcript *transcript
	// parse reads one JSON event. It is nil for a CLI that prints plain text.
	parse func(jsonValue)
	// plain collects the final message of a CLI that prints plain text. It is nil for every other CLI.
	plain *messageBuffer
	log   eventLog

	// mu is held while either stream is read, so that the transcript gets one report at a time.
	mu                       sync.Mutex
	stdoutLines, stderrLines lineSplitter
}

func newOutput(t *transcript) *output {
	o := &output{transcript: t, log: eventLog{pieces: t.backend.pieces}}
	o.stderrLines.onLine = func(line []byte) { t.backend.parseLog(t, string(line)) }
	if t.backend.printsPlainText() {
		o.plain = newMessageBuffer(t.req.Prompt, plainOutputKept)
		o.stdoutLines.onLine = func(line []byte) { t.onText(string(line)) }
	} else {
		o.parse = t.backend.newParser(t)
		o.stdoutLines.onLine = o.readEventLine
	}
	return o
}

func (b Backend) printsPlainText() bool { return b.newParser == nil }

// lockedWriter passes each write to a function while it holds a lock. A write never fails.
type lockedWriter struct {
	mu      *sync.Mutex
	consume func([]byte)
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.consume(p)
	return len(p), nil
}

func (o *output) stdout() io.Writer {
	if o.plain != nil {
		return lockedWriter{&o.mu, o.readPlainText}
	}
	return lockedWriter{&o.mu, o.readEvents}
}

func (o *output) stderr() io.Writer { return lockedWriter{&o.mu, o.readStderr} }

func (o *output) readEvents(p []byte) {
	// A large piece of output is copied to [Request.Raw] while it is being parsed, because the copying takes about as
	// long as the parsing.
	var recording sync.WaitGroup
	if len(p) > largeWrite {
		recording.Go(func() { o.record(p) })
	} else {
		o.record(p)
	}
	o.stdoutLines.write(p)
	recording.Wait()
}

func (o *output) readEventLine(line []byte) {
	t := o.transcript
	switch {
	case t.reported.Kind == loop.Finished && t.watchdog.reason.Load() != nil:
		// The CLI has reported success but did not exit, so ralph has stopped it. Any further output is only about
		// being stopped, and is ignored.
	case line[0] == '{' && line[len(line)-1] == '}':
		o.parse(borrowJSON(line))
	case !t.worked:
		// The line is not JSON, and the model has not answered yet. The line is kept with the CLI's standard error,
		// because some CLIs print their start-up errors on standard output.
		text := string(line[:min(len(line), maxText)])
		_, _ = fmt.Fprintln(&t.log, text)
		if t.backend.parseLog != nil {
			t.backend.parseLog(t, text)
		}
	}
}

func (o *output) readPlainText(p []byte) {
	o.record(p)
	o.transcript.onProgress()
	o.plain.write(p)
	if o.transcript.req.OnEvent != nil {
		o.showPlainText(p)
	}
}

// showPlainText reports all the whole lines of one write as a single event, so that heavy output stays cheap. An
// unfinished last line waits for the next write.
func (o *output) showPlainText(p []byte) {
	lines := &o.stdoutLines
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		o.transcript.onText(string(lines.pending) + shortenPlainText(p[:end-1]))
		lines.pending = lines.pending[:0]
	}
	if len(lines.pending) < maxText {
		lines.pending = append(lines.pending, p[end:]...)
	}
}

// shortenPlainText returns text as a string. If the text is too long for an event, it returns only the start and the
// end, and does not copy the middle.
func shortenPlainText(text []byte) string {
	if len(text) <= maxText {
		return string(text)
	}
	leftOut := len(text) - maxDetail
	return loop.Elide(string(text[:maxDetail/2]), int64(leftOut), string(text[leftOut+maxDetail/2:]))
}

func (o *output) readStderr(p []byte) {
	t := o.transcript
	_, _ = t.log.Write(p)
	if o.plain != nil {
		o.record(p)
		t.onProgress()
	} else if t.backend.parseLog != nil {
		o.stderrLines.write(p)
	}
}

// record copies the CLI's output to [Request.Raw], unless that writer is nil.
func (o *output) record(p []byte) {
	if raw := o.transcript.req.Raw; raw != nil {
		_, _ = raw.Write(o.log.add(p))
	}
}

// finish reads any unfinished last lines and returns the result of the run. Call it after the CLI has exited.
func (o *output) finish(exit proc.Exit) Result {
	o.stdoutLines.flush()
	o.stderrLines.flush()
	if raw := o.transcript.req.Raw; raw != nil {
		_, _ = raw.Write(o.log.finish())
	}
	if o.plain != nil {
		o.transcript.message = o.plain.String()
		if exit.Code == 0 && !exit.Stopped {
			o.transcript.onFinish()
		}
	}
	return o.transcript.result(exit)
}
