//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"ralph/scripts/bench/act"
)

const (
	opening = `{"type":"system","subtype":"init","session_id":"s","model":"stand-in","tools":["Bash"],` +
		`"mcp_servers":[]}` + "\n"
	assistant = `{"type":"assistant","message":{"id":"msg_%d","type":"message","role":"assistant",` +
		`"model":"stand-in","content":[%s],` +
		`"usage":{"input_tokens":100,"output_tokens":10}},"parent_tool_use_id":null,"session_id":"s"}` + "\n"
	text        = `{"type":"text","text":"%s"}`
	toolUse     = `{"type":"tool_use","id":"toolu_%d","name":"Bash","input":{"command":"cat notes.txt"}}`
	resultStart = `{"type":"user","message":{"role":"user","content":[{"tool_use_id":"toolu_%d",` +
		`"type":"tool_result","content":"%s`
	resultEnd = `","is_error":false}]},"parent_tool_use_id":null,"session_id":"s"}` + "\n"
	closing   = `{"type":"result","subtype":"success","is_error":false,"duration_ms":1,"duration_api_ms":1,` +
		`"num_turns":1,"result":"%s",` +
		`"session_id":"s","total_cost_usd":%g,"usage":{"input_tokens":100,"output_tokens":10}}` + "\n"

	// filler is 64 bytes of a tool's output, with the escapes that real output has.
	filler = `\tif got := answer(\"life\"); got != want { t.Error(got, 42) }\n`
)

// stream prints a whole conversation in Claude Code's stream format. It writes a padded line in pieces, so that its own
// memory stays small.
func stream(a act.Act, final string) error {
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	fmt.Fprint(out, opening)
	block, result := strings.Repeat(filler, 64), escape(a.Result)
	for i := range a.Tools + 1 {
		fmt.Fprintf(out, assistant, i, fmt.Sprintf(text, "I will read the notes."))
		fmt.Fprintf(out, assistant, i, fmt.Sprintf(toolUse, i))
		fmt.Fprintf(out, resultStart, i, result)
		for range a.Padding / len(block) {
			fmt.Fprint(out, block)
		}
		fmt.Fprint(out, resultEnd)
	}
	fmt.Fprintf(out, assistant, a.Tools+1, fmt.Sprintf(text, escape(final)))
	fmt.Fprintf(out, closing, escape(final), act.CostUSD)
	return out.Flush()
}

// escape returns s as the inside of a JSON string, with < and > left alone as Claude leaves them.
func escape(s string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return quoted.String()[1 : quoted.Len()-len("\"\n")]
}
