package agent

import (
	"slices"

	"ralph/loop"
)

// maxDenials is how many distinct denied tool calls a [Result] holds at most.
const maxDenials = 20

// toolCall is one use of a tool.
type toolCall struct {
	tool string
	// argument is the argument that says most about the call, such as the command or the file's path.
	argument string
}

func newToolCall(tool string, input jsonValue) toolCall {
	return toolCall{tool: excerpt(tool, maxDetail), argument: mainArgument(input)}
}

// mainArgument returns the argument that says most about a tool call, such as the command. If the input has none of the
// well-known keys, it returns the start of the whole input.
func mainArgument(input jsonValue) string {
	for _, key := range []string{"command", "file_path", "filePath", "pattern", "path", "url", "query", "description"} {
		if argument := input.get(key); argument != "" {
			return argument.shortText(maxDetail)
		}
	}
	if input == "{}" {
		return ""
	}
	return input.shortText(maxDetail)
}

// toolLog keeps track of the tool calls of one run, in a bounded amount of memory.
type toolLog struct {
	// running holds the calls that have no result yet, by their ids.
	running map[string]toolCall
	// counts has an entry for each tool, in the order of first use.
	counts  []loop.ToolCount
	denials []Denial
}

func (l *toolLog) begin(id string, call toolCall) {
	if len(l.running) == maxTracked {
		clear(l.running)
	}
	l.running[id] = call
	l.countOf(call.tool).Calls++
}

// end notes the result of a running call, and returns that call. An unknown id is ignored.
func (l *toolLog) end(id string, failed bool) (call toolCall, known bool) {
	call, known = l.running[id]
	delete(l.running, id)
	if known && failed {
		l.countOf(call.tool).Errors++
	}
	return call, known
}

// countOf returns the counters of a tool, and creates them if they are missing. Once the log holds maxTracked tools, a
// new tool gets counters that are not stored.
func (l *toolLog) countOf(tool string) *loop.ToolCount {
	i := slices.IndexFunc(l.counts, func(c loop.ToolCount) bool { return c.Name == tool })
	if i >= 0 {
		return &l.counts[i]
	}
	if len(l.counts) == maxTracked {
		return new(loop.ToolCount)
	}
	l.counts = append(l.counts, loop.ToolCount{Name: tool})
	return &l.counts[len(l.counts)-1]
}

// addDenial records a denial, and reports whether it did so. It does not record a denial that names no tool or is a
// repeat, nor any denial once the log holds maxDenials.
func (l *toolLog) addDenial(denial Denial) bool {
	if denial.Tool == "" || slices.Contains(l.denials, denial) || len(l.denials) == maxDenials {
		return false
	}
	l.denials = append(l.denials, denial)
	return true
}
