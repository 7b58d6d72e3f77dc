package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/proc"
)

// capturedAt is the time at which the streams in testdata were recorded.
var capturedAt = time.Date(2027, 1, 2, 7, 30, 0, 0, time.UTC)

func fixture(name string) []byte { return readSmall(filepath.Join("testdata", name)) }

// playback is a run with no process behind it. The test writes the CLI's output itself.
type playback struct {
	*transcript
	output *output
}

func newPlayback(backend string, req Request) (p playback, stdout io.Writer) {
	b, _ := Lookup(backend)
	t := newTranscript(b, req, func() {})
	t.classifier.now = func() time.Time { return capturedAt }
	p = playback{t, newOutput(t)}
	return p, p.output.stdout()
}

// replay reads a recorded stream in pieces that end inside lines. The argument exit is the CLI's exit status, or "hung"
// for a CLI that the watchdog had to stop.
func replay(name, exit string, req Request) Result {
	p, stdout := newPlayback(filepath.Dir(name), req)
	for piece := range slices.Chunk(fixture(name+".jsonl"), 97) {
		_, _ = stdout.Write(piece)
	}
	_, _ = p.output.stderr().Write(fixture(name + ".stderr"))
	if exit == "hung" {
		p.watchdog.halt(loop.Ending{Kind: loop.Stalled})
	}
	code, _ := strconv.Atoi(exit)
	return p.output.finish(proc.Exit{Code: code, Stopped: p.watchdog.reason.Load() != nil})
}

func TestCapturedStreams(t *testing.T) {
	table := string(fixture("streams.tsv"))
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		fields := strings.Split(row, "\t")
		r := replay(fields[0], fields[1], Request{})
		cost := "-"
		if r.Usage.CostUSD != nil {
			cost = fmt.Sprintf("%.5f", r.Usage.Cost())
		}
		got := fmt.Sprintf("%s\t%s\t%s\t%d\t%d\t%d\t%d\t%s\t%q", fields[0], fields[1], r.Ending.Kind,
			r.Usage.Input, r.Usage.CacheRead, r.Usage.CacheWrite, r.Usage.Output, cost, r.Message)
		if got != row {
			t.Errorf("\n got %s\nwant %s", got, row)
		}
		e := r.Ending
		needsDetail := e.Kind != loop.Finished && e.Kind != loop.Stalled
		if needsDetail && e.Detail == "" || e.Kind == loop.Denied && e.Fix == "" {
			t.Errorf("%s: the ending does not explain itself: %+v", fields[0], e)
		}
	}
	files, _ := filepath.Glob("testdata/*/*.jsonl")
	for _, file := range files {
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(file), "testdata/"), ".jsonl")
		if !strings.Contains(table, "\n"+name+"\t") {
			t.Errorf("%s is not in streams.tsv", name)
		}
	}
}

func TestCopilotUsageFile(t *testing.T) {
	got := copilotUsage(jsonValue(fixture("copilot/tools.usage.json")))
	want := loop.Usage{Input: 2400, CacheRead: 1600, Output: 200}
	if got != want {
		t.Errorf("usage = %+v, want %+v", got, want)
	}
}

func TestLimitsSayWhenTheyReset(t *testing.T) {
	for name, want := range map[string]time.Time{
		"claude/err-usage-limit":      time.Unix(1798882161, 0),
		"claude/err-429":              {},
		"claude/usage-warning":        {},
		"codex/err-usage-limit":       time.Date(2027, 1, 2, 9, 29, 0, 0, time.UTC),
		"codex/err-usage-limit-later": time.Date(2027, 1, 5, 15, 54, 0, 0, time.UTC),
	} {
		if got := replay(name, "1", Request{}).Ending.ResetsAt; !got.Equal(want) {
			t.Errorf("%s resets at %v, want %v", name, got, want)
		}
	}
}

func TestTodos(t *testing.T) {
	for name, want := range map[string][]Todo{
		"claude/todo":      {{Text: "Write code", Done: true}},
		"claude/todowrite": {{Text: "Write code", Active: true}, {Text: "Test"}},
		"codex/todo":       {{Text: "Write code", Done: true}, {Text: "Test"}},
	} {
		var got []Todo
		replay(name, "0", Request{OnEvent: func(e Event) {
			if e.Kind == EventTodos {
				got = e.Todos
			}
		}})
		if !slices.Equal(got, want) {
			t.Errorf("%s: to-do list = %v, want %v", name, got, want)
		}
	}
}

func TestBudgetStopsARunInProgress(t *testing.T) {
	for _, c := range []struct {
		backend string
		req     Request
	}{
		{"claude", Request{Budget: loop.Budget{Tokens: 2000}}},
		{"amp", Request{Budget: loop.Budget{Tokens: 2000}}},
		{"pi", Request{Budget: loop.Budget{CostUSD: 0.005}}},
		{"opencode", Request{Budget: loop.Budget{CostUSD: 0.005}}},
		{"pi", Request{Agent: loop.Agent{MaxTurns: 2}}},
		{"opencode", Request{Agent: loop.Agent{MaxTurns: 2}}},
		{"copilot", Request{Agent: loop.Agent{MaxTurns: 2}}},
	} {
		tr, stdout := newPlayback(c.backend, c.req)
		for line := range bytes.Lines(fixture(c.backend + "/tools.jsonl")) {
			if tr.watchdog.reason.Load() == nil {
				_, _ = stdout.Write(line)
			}
		}
		r := tr.output.finish(proc.Exit{Code: 130, Stopped: true})
		if r.Ending.Kind != loop.Capped || r.Usage.Turns != 2 {
			t.Errorf("%s: %+v after %d turns, want capped after 2", c.backend, r.Ending, r.Usage.Turns)
		}
	}
}

// bulkyStream returns a backend's recorded "tools" stream with filler in place of a tool's output. The last line is
// returned apart as end, so that a test can repeat the body.
func bulkyStream(backend, filler string) (body, end []byte) {
	if backend == loop.BackendCommand {
		return []byte(filler + "\n"), []byte("Done.\n")
	}
	escaped := jsontext.Of(filler)
	for line := range bytes.Lines(fixture(backend + "/tools.jsonl")) {
		if !bytes.Contains(line, []byte(`"agent_end"`)) { // In this event, pi repeats the whole run.
			body = append(body, end...)
			end = bytes.ReplaceAll(line, []byte(`oops`), []byte(escaped[1:len(escaped)-1]))
		}
	}
	return body, end
}

const codeLine = "\tif err := os.WriteFile(path, []byte(\"text\"), 0o644); err != nil { // a line of code\n"

func BenchmarkStream(b *testing.B) {
	for _, backend := range append(Backends(), command()) {
		b.Run(backend.Name, func(b *testing.B) {
			body, _ := bulkyStream(backend.Name, strings.Repeat(codeLine, 4096/len(codeLine)))
			body = bytes.Repeat(body, 1<<20/len(body))
			_, stdout := newPlayback(backend.Name, Request{OnEvent: func(Event) {}})
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				for piece := range slices.Chunk(body, 32<<10) {
					_, _ = stdout.Write(piece)
				}
			}
		})
	}
}

func TestMemoryStaysFlat(t *testing.T) {
	live := func() int64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc)
	}
	for _, backend := range append(Backends(), command()) {
		body, end := bulkyStream(backend.Name, strings.Repeat(codeLine, 100))
		tr, stdout := newPlayback(backend.Name, Request{OnEvent: func(Event) {}})
		before := live()
		for range 12 << 20 / len(body) {
			_, _ = stdout.Write(body)
		}
		if grown := live() - before; grown > 5<<20 {
			t.Errorf("%s holds %d bytes after 12 MB", backend.Name, grown)
		}
		_, _ = stdout.Write(end)
		if tr.output.finish(proc.Exit{}).Ending.Kind != loop.Finished {
			t.Errorf("%s did not finish", backend.Name)
		}
	}
}

func TestLongLines(t *testing.T) {
	for size, want := range map[int]loop.EndingKind{20 << 20: loop.Finished, maxLine: loop.Crashed} {
		tr, stdout := newPlayback("claude", Request{})
		tr.onProgress()
		line := `{"type":"result","result":"` + strings.Repeat("x", size) + "\"}\n"
		for piece := range slices.Chunk([]byte(line), 32<<10) {
			_, _ = stdout.Write(piece)
		}
		r := tr.output.finish(proc.Exit{})
		if r.Ending.Kind != want || want == loop.Finished && len(r.Message) != size {
			t.Errorf("a line of %d bytes: %+v", size, r.Ending)
		}
		_, _ = stdout.Write(fixture("claude/plain.jsonl"))
		if tr.output.finish(proc.Exit{}).Message != "All done." {
			t.Errorf("the result after a line of %d bytes was lost", size)
		}
	}
}

func TestMessageKeepsTheMeaningOfWhatItKeeps(t *testing.T) {
	const claim = "\n<promise>DONE</promise>\n"
	filler := func(n int) string { return strings.Repeat("Some words.\n", n/12) }
	prompt := filler(300<<10) + "End with" + claim + "when it is done."
	for _, c := range []struct {
		name, output string
		claimed      bool
	}{
		{"a claim after a flood", filler(5<<20) + claim, true},
		{"a claim after one huge line", strings.Repeat("x", 5<<20) + claim, true},
		{"a fence whose start is cut", "````\n```\n" + filler(5<<20) + claim + "````\n", false},
		{"a claim after such a fence", "~~~ text\n" + filler(5<<20) + "~~~" + claim, true},
		{"echoes of the prompt", strings.Repeat(prompt+"\n", 20), false},
		{"an echo at the cut", filler(900<<10) + prompt + "\n" + filler(2600<<10), false},
	} {
		kept := newMessageBuffer(prompt, plainOutputKept)
		for piece := range slices.Chunk([]byte(c.output), 32<<10) {
			kept.write(piece)
		}
		got := loop.Promise{Text: "DONE"}.ClaimedIn(kept.String(), prompt)
		if got != c.claimed || len(kept.text) > 2<<20 {
			t.Errorf("%s: claimed = %v, with %d bytes kept", c.name, got, len(kept.text))
		}
	}
}

func FuzzStream(f *testing.F) {
	files, _ := filepath.Glob("testdata/*/tools.jsonl")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		for line := range bytes.Lines(data) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, backend := range append(Backends(), command()) {
			tr, stdout := newPlayback(backend.Name, Request{OnEvent: func(e Event) {
				if len(e.Text) > 2*maxText {
					t.Errorf("%s: an event of %d bytes", backend.Name, len(e.Text))
				}
			}})
			_, _ = stdout.Write(data)
			_, _ = tr.output.stderr().Write(data)
			r := tr.output.finish(proc.Exit{})
			_, err := json.Marshal(r)
			if err != nil || r.Ending.Kind == "" || r.Message != "" && r.Ending.Kind != loop.Finished {
				t.Errorf("%s: result = %+v, %v", backend.Name, r, err)
			}
		}
	})
}

// FuzzValue checks that jsonValue reads every valid text as encoding/json does, and panics on no text.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		`{"a":"\\","b":{"c":["]",{"d":"\"}"}]}, "e" : -1.5e3,"f":null}`, `{"a":`, `{"\"`, `[[`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v := jsonValue(strings.TrimSpace(text))
		v.get("a", "b").shortText(3)
		got := make(map[string]json.RawMessage)
		for key, field := range v.fields() {
			got[key] = json.RawMessage(field)
			var items []json.RawMessage
			if n := len(slices.Collect(field.items())); json.Unmarshal(got[key], &items) == nil && n != len(items) {
				t.Errorf("%s has %d items", field, n)
			}
		}
		var want map[string]json.RawMessage
		plain := strings.ToValidUTF8(text, "") == text && !strings.Contains(text, `\u`)
		if json.Unmarshal([]byte(text), &want) == nil && want != nil && plain && !reflect.DeepEqual(got, want) {
			t.Errorf("fields = %s, want %s", got, want)
		}
	})
}
