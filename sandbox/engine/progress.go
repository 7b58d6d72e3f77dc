package engine

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are field numbers in BuildKit's StatusResponse.
const (
	statusVertex  = 1
	statusLog     = 3
	vertexName    = 3
	vertexStarted = 5
	logText       = 4
)

// Progress holds the callbacks for a build or a pull. Step is called as each step starts, and Output with each line
// that a step prints.
type Progress struct{ Step, Output func(line string) }

// follow reads the JSON messages of a pull, a push or a build, and passes them to `progress` as lines. It returns an
// error if the operation failed, which the engine reports in the last message and not in the HTTP status.
func follow(body io.Reader, progress Progress) error {
	podmanStep := regexp.MustCompile(`^(\[\d+/\d+\] )?STEP `)
	seen := map[string]bool{}
	step := func(line string) {
		if !seen[line] {
			seen[line] = true
			progress.Step(line)
		}
	}
	output := func(text string) {
		for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
			progress.Output(line)
		}
	}
	for messages := json.NewDecoder(body); ; {
		var message struct {
			ID, Status, Stream, Error string
			Aux                       json.RawMessage
		}
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var trace []byte
		switch {
		case message.Error != "":
			// Podman's message has line breaks, which are removed.
			return errors.New(strings.Join(strings.Fields(message.Error), " "))
		case message.ID == "moby.buildkit.trace" && json.Unmarshal(message.Aux, &trace) == nil:
			readTrace(trace, step, output)
		case message.Status != "":
			step(strings.TrimSpace(message.ID + " " + message.Status))
		case podmanStep.MatchString(message.Stream):
			step(strings.TrimSpace(message.Stream))
		default:
			output(message.Stream)
		}
	}
}

func readTrace(trace []byte, step, output func(string)) {
	for vertex := range fields(trace, statusVertex) {
		for range fields(vertex, vertexStarted) {
			for name := range fields(vertex, vertexName) {
				if strings.HasPrefix(string(name), "[") && !strings.HasPrefix(string(name), "[internal]") {
					step(string(name))
				}
			}
		}
	}
	for log := range fields(trace, statusLog) {
		for text := range fields(log, logText) {
			output(string(text))
		}
	}
}

// fields yields each value of the field with the number `want` in a protobuf message. It yields only length-delimited
// values, such as strings and nested messages.
func fields(message []byte, want protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if number == want && kind == protowire.BytesType {
				_, _, tag := protowire.ConsumeTag(rest)
				if value, _ := protowire.ConsumeBytes(rest[tag:]); !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}
