package ui

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/report/reporttest"
)

const streams = "../../../../loop/agent/testdata"

// play runs a backend whose program only prints the file at path.
func play(tb testing.TB, backend, path string, onEvent func(agent.Event)) {
	tb.Helper()
	dir := tb.TempDir()
	program := filepath.Join(dir, "cli")
	path, err := filepath.Abs(path)
	if err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(program, []byte("#!/bin/sh\nexec cat \"$STREAM\"\n"), 0o700); err != nil {
		tb.Fatal(err)
	}
	result := agent.Run(tb.Context(), agent.Request{
		Agent: loop.Agent{Backend: backend, Command: program}, Permissions: loop.Permissions{Access: loop.AccessFull},
		Dir: dir, Env: []string{"STREAM=" + path}, OnEvent: onEvent,
	})
	if result.Ending.Kind != loop.Finished {
		tb.Fatalf("%s ended as %+v", path, result.Ending)
	}
}

func show(look Look, events ...agent.Event) string {
	return capture(look, func(s *Screen) {
		live := NewLive(s, LiveOptions{Stream: true})
		defer live.Close()
		for _, e := range events {
			live.Agent(0, e)
		}
	})
}

func TestCapturedStreams(t *testing.T) {
	var got strings.Builder
	captured := []string{
		"claude/tools", "claude/todowrite", "claude/subagent", "codex/tools", "codex/todo",
		"copilot/tools", "gemini/tools", "opencode/tools", "pi/tools",
	}
	for _, stream := range captured {
		var events []agent.Event
		path := filepath.Join(streams, stream+".jsonl")
		play(t, filepath.Dir(stream), path, func(e agent.Event) { events = append(events, e) })
		fmt.Fprintf(&got, "#### %s\n%s\n", stream, show(Look{Symbols: true, Width: 80}, events...))
	}
	reporttest.Golden(t, "streams.txt", got.String())
}

func busyAgent() []agent.Event {
	return []agent.Event{
		{Kind: agent.EventText, Text: "Looking.\x1b]52;c;b3duZWQ=\a\r\n\nok   Iteration 1 accepted\n"},
		{Kind: agent.EventToolCall, ID: "1", Tool: "Read", Text: "a.go"},
		{Kind: agent.EventToolCall, ID: "2", Tool: "Bash", Text: "make\ntest"},
		{Kind: agent.EventToolResult, ID: "2", Text: "\x1b[31mboom\x1b[0m\nexit 2", Failed: true},
		{Kind: agent.EventToolResult, ID: "1", Text: "one\n\n\ttwo\nthree\nfour\n"},
		{Kind: agent.EventTodos, Todos: []agent.Todo{{Text: "Read", Active: true}, {Text: "Fix"}, {Text: "Test"}}},
		{Kind: agent.EventTodos, Todos: []agent.Todo{
			{Text: "Read", Done: true}, {Text: "Fix", Active: true}, {Text: "Test"},
		}},
		{Kind: agent.EventNotice, Text: "retrying: 500"},
	}
}

func TestEachResultStandsUnderItsCall(t *testing.T) {
	want := `   Looking.

   ok   Iteration 1 accepted
 > Read  a.go
 > Bash  make …
 ! boom
 | exit 2
 > Read  a.go
 | one
 |     two
 | three …
 = To do: 0 of 3 done
 [>] Read
 [ ] Fix
 [ ] Test
 = To do: 1 of 3 done
 [x] Read
 [>] Fix
 ~ retrying: 500
`
	if got := show(Look{}, busyAgent()...); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestActivityLogRedrawsAsLiveOutput(t *testing.T) {
	night, _ := reporttest.Night()
	terminal := Look{Symbols: true, Color: true, Width: 60}
	for _, workers := range []int{1, 3} {
		run := func(s *Screen) {
			live := NewLive(s, LiveOptions{Stream: true, Workers: workers})
			for _, e := range busyAgent() {
				live.Agent(0, e)
			}
			replay(night, live.Event)
			live.Close()
		}
		got := capture(terminal, func(s *Screen) {
			for line := range strings.Lines(capture(Look{}, run)) {
				s.print(terminal.Redraw(line)...)
			}
		})
		if want := capture(terminal, run); got != want {
			t.Errorf("with %d workers got\n%s\nwant\n%s", workers, got, want)
		}
	}
}

func TestARedGateIsQuotedFromItsFirstFailure(t *testing.T) {
	output := "ok 1\nnot ok 2 parses\n" + strings.Repeat("ok 3\n", 20) + "# fail 1"
	gate := loop.GateResult{Command: "npm test", Output: output}
	got := capture(Look{}, func(s *Screen) {
		NewLive(s, LiveOptions{}).Event(loop.State{}, loop.Event{Checked: &loop.Check{Gates: []loop.GateResult{gate}}})
	})
	if want := "...  not ok 2 parses\n" + strings.Repeat("...  ok 3\n", gateLines-1); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestOutputIsFlushedWhenTheAgentFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		NewLive(&Screen{out: w}, LiveOptions{Stream: true}).Agent(0, agent.Event{Kind: agent.EventText, Text: "hi"})
		got := make([]byte, 6)
		if _, err := io.ReadFull(r, got); err != nil || string(got) != "   hi\n" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestWorkersNeverShareALine(t *testing.T) {
	got := capture(Look{}, func(s *Screen) {
		live := NewLive(s, LiveOptions{Stream: true, Workers: 4})
		defer live.Close()
		var workers sync.WaitGroup
		for worker := range 4 {
			workers.Go(func() {
				for range 3000 {
					live.Agent(worker, agent.Event{Kind: agent.EventText, Text: fmt.Sprint("from ", worker+1)})
				}
			})
		}
		workers.Wait()
	})
	for n := 1; n <= 4; n++ {
		if count := strings.Count(got, fmt.Sprintf("[%d]    from %d\n", n, n)); count != 3000 {
			t.Errorf("worker %d has %d whole lines", n, count)
		}
	}
}

func TestWithoutStreamTheAgentIsNotShown(t *testing.T) {
	got := capture(Look{}, func(s *Screen) {
		live := NewLive(s, LiveOptions{})
		live.Agent(0, busyAgent()[0])
		live.Close()
	})
	if got != "" {
		t.Errorf("got %q", got)
	}
}

// BenchmarkLive takes 200 MB of Claude Code's stream from a process to a screen and to activity.log.
func BenchmarkLive(b *testing.B) {
	const pairs = 63_000
	call := `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t1","name":"Read",` +
		`"input":{"file_path":"internal/cart/cart.go"}}]}}` + "\n"
	source := `\tif err := cart.Add(item); err != nil { return fmt.Errorf(\"add to the cart: %w\", err) } // naïve\n`
	result := `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"` +
		strings.Repeat(source, 29) + `"}]}}` + "\n"
	stream := strings.Repeat(call+result, pairs) + `{"type":"result","subtype":"success","result":"done"}` + "\n"
	path := filepath.Join(b.TempDir(), "stream.jsonl")
	if err := os.WriteFile(path, []byte(stream), 0o600); err != nil {
		b.Fatal(err)
	}
	for name, look := range map[string]Look{"pipe": {}, "terminal": {Symbols: true, Color: true, Width: 100}} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(stream)))
			for b.Loop() {
				live := NewLive(&Screen{out: io.Discard, look: look}, LiveOptions{Stream: true})
				log := NewLive(&Screen{out: io.Discard}, LiveOptions{Stream: true})
				play(b, "claude", path, func(e agent.Event) {
					live.Agent(0, e)
					log.Agent(0, e)
				})
			}
		})
	}
}
