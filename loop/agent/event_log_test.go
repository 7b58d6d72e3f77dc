package agent

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"ralph/loop"
)

// logged returns what the log keeps of a backend's output, when that output arrives in writes of random sizes.
func logged(backend string, output []byte, random *rand.Rand) string {
	b, _ := Lookup(backend)
	log := eventLog{pieces: b.pieces}
	var kept []byte
	for len(output) > 0 {
		size := min(1+random.IntN(1<<random.IntN(18)), len(output))
		kept = append(kept, log.add(output[:size])...)
		output = output[size:]
	}
	return string(append(kept, log.finish()...))
}

func TestTheLogHasNoTextInPieces(t *testing.T) {
	const gemini = `{"type":"message","role":"assistant","content":"%s","delta":true}`
	const cursor = `{"type":"thinking","subtype":"delta","text":"%s"}`
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		backend, piece string
		isJoined       bool
	}{
		{"claude", `{"type":"stream_event","event":{"type":"content_block_delta","delta":{"text":"%s"}}}`, false},
		{"claude", `{"event":{"delta":{"text":"%s"},"type":"content_block_delta"},"type":"stream_event"}`, false},
		{"copilot", `{"type":"assistant.message_delta","data":{"deltaContent":"%s"}}`, false},
		{"copilot", `{"type":"assistant.reasoning_delta","data":{"deltaContent":"%s"}}`, false},
		{"copilot", `{"type":"assistant.tool_call_delta","data":{"inputDelta":"%s"}}`, false},
		{"copilot", `{"type":"tool.execution_partial_result","data":{"partialOutput":"%s"}}`, false},
		{"pi", `{"type":"message_update","assistantMessageEvent":{"delta":"%s"}}`, false},
		{"pi", `{"type":"tool_execution_update","partialResult":{"content":[{"text":"%s"}]}}`, false},
		{"gemini", gemini, true},
		{"cursor", cursor, true},
	} {
		pieces := fmt.Sprintf(c.piece+"\n"+c.piece+"\n", `say \"tr0ub`, `4dor\"\n`)
		whole := ""
		if c.isJoined {
			whole = fmt.Sprintf(c.piece+"\n", `say \"tr0ub4dor\"\n`)
		}
		long := `{"type":"other","text":"` + strings.Repeat("x", 2*maxPiece) + "\"}\n"
		for _, other := range []string{"{\"type\":\"other\"}\r\n", "\n", "not JSON\n", long} {
			for _, end := range []string{"", `{"type":"cut sho`} {
				output := pieces + other + pieces + end
				if got := logged(c.backend, []byte(output), random); got != whole+other+whole+end {
					t.Errorf("%s: the log of %.400q is %.400q", c.backend, output, got)
				}
			}
		}
	}
}

// After a crash, ralph reads a run's spending from its log.
func TestTheLogKeepsTheSpending(t *testing.T) {
	recordings, _ := filepath.Glob(filepath.Join("testdata", "*", "*.jsonl"))
	if len(recordings) == 0 {
		t.Fatal("there are no recordings")
	}
	random := rand.New(rand.NewPCG(3, 4))
	for _, recording := range recordings {
		a := loop.Agent{Backend: filepath.Base(filepath.Dir(recording))}
		var output []byte
		for line := range bytes.Lines(readSmall(recording)) {
			output = append(output, line...)
			got := Spent(a, strings.NewReader(logged(a.Backend, output, random)))
			if want := Spent(a, bytes.NewReader(output)); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, cut after %d bytes: the log shows %+v, want %+v", recording, len(output), got, want)
			}
		}
	}
}
