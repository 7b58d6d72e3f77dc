package modelserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"
)

// reply writes a step in one of the wire formats.
type reply struct {
	Step
	w       http.ResponseWriter
	request Request
	id      int
}

// fill formats JSON, with each argument encoded as a JSON value.
func fill(format string, values ...any) string {
	encoded := make([]any, len(values))
	for i, v := range values {
		encoded[i], _ = json.Marshal(v)
	}
	return fmt.Sprintf(format, encoded...)
}

// send writes data as a server-sent event. If the data has a "type" field, that field names the event.
func (r *reply) send(data string) {
	if name := gjson.Get(data, "type"); name.Exists() {
		fmt.Fprintf(r.w, "event: %s\n", name)
	}
	fmt.Fprintf(r.w, "data: %s\n\n", data)
}

// name returns an id for a message or a call, which is unique to the request being answered.
func (r *reply) name(prefix string) string { return prefix + "_" + strconv.Itoa(r.id) }

func (r *reply) fail() {
	kind, message := "error", http.StatusText(r.status)
	if !r.resetsAt.IsZero() {
		kind, message = "usage_limit_reached", "You have hit your usage limit"
		header := r.w.Header()
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		header.Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(r.resetsAt.Unix(), 10))
		header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
	}
	maps.Copy(r.w.Header(), r.header)
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(r.status)
	body := fill(`"type":%s,"message":%s,"plan_type":"plus","resets_at":%s`, kind, message, max(r.resetsAt.Unix(), 0))
	if r.request.Backend == "gemini" {
		body = fill(`"code":%s,"message":%s`, r.status, message)
	}
	fmt.Fprint(r.w, cmp.Or(r.body, `{"type":"error","error":{`+body+`}}`))
}

func (r *reply) anthropic() {
	block := `{"type":"text","text":""}`
	delta := fill(`{"type":"text_delta","text":%s}`, r.text)
	stop := "end_turn"
	if r.tool != nil {
		name, arguments := r.tool(r.request.Backend)
		block = fill(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, r.name("toolu"), name)
		delta = fill(`{"type":"input_json_delta","partial_json":%s}`, arguments)
		stop = "tool_use"
	}
	r.send(fill(`{"type":"message_start","message":{"id":%s,"type":"message","role":"assistant",`+
		`"model":%s,"content":[],`+
		`"usage":{"input_tokens":%s,"cache_read_input_tokens":%s,"output_tokens":1}}}`,
		r.name("msg"), gjson.Get(r.request.Body, "model").Str, InputTokens, CachedTokens))
	r.send(`{"type":"content_block_start","index":0,"content_block":` + block + `}`)
	r.send(`{"type":"content_block_delta","index":0,"delta":` + delta + `}`)
	r.send(`{"type":"content_block_stop","index":0}`)
	r.send(fill(`{"type":"message_delta","delta":{"stop_reason":%s},"usage":{"output_tokens":%s}}`, stop, OutputTokens))
	r.send(`{"type":"message_stop"}`)
}

func (r *reply) responses() {
	item := fill(`{"type":"message","role":"assistant","id":%s,"content":[{"type":"output_text","text":%s}]}`,
		r.name("msg"), r.text)
	if r.tool != nil {
		name, input := r.tool(r.request.Backend)
		item = fill(`{"type":"function_call","call_id":%s,"name":%s,"arguments":%s}`, r.name("call"), name, input)
		if name == "exec" { // "exec" is Codex's only tool, and its input is JavaScript.
			item = fill(`{"type":"custom_tool_call","call_id":%s,"name":"exec","input":%s}`, r.name("call"), input)
		}
	}
	r.send(`{"type":"response.output_item.done","item":` + item + `}`)
	r.send(fill(`{"type":"response.completed","response":{"id":%s,`+
		`"usage":{"input_tokens":%s,"input_tokens_details":{"cached_tokens":%s},`+
		`"output_tokens":%s,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%s}}}`,
		r.name("resp"), InputTokens+CachedTokens, CachedTokens, OutputTokens, InputTokens+CachedTokens+OutputTokens))
}

func (r *reply) chat() {
	delta := fill(`{"role":"assistant","content":%s}`, r.text)
	finish := "stop"
	if r.tool != nil {
		name, arguments := r.tool(r.request.Backend)
		delta = fill(`{"role":"assistant","tool_calls":[{"index":0,"id":%s,"type":"function",`+
			`"function":{"name":%s,"arguments":%s}}]}`,
			r.name("call"), name, arguments)
		finish = "tool_calls"
	}
	chunk := fill(`{"id":%s,"object":"chat.completion.chunk","created":1,"model":"m",`, r.name("chat"))
	r.send(chunk + `"choices":[{"index":0,"delta":` + delta + `}]}`)
	r.send(chunk + fill(`"choices":[{"index":0,"delta":{},"finish_reason":%s}]}`, finish))
	r.send(chunk + fill(`"choices":[],"usage":{"prompt_tokens":%s,"prompt_tokens_details":{"cached_tokens":%s},`+
		`"completion_tokens":%s,"total_tokens":%s}}`,
		InputTokens+CachedTokens, CachedTokens, OutputTokens, InputTokens+CachedTokens+OutputTokens))
	r.send("[DONE]")
}

func (r *reply) gemini() {
	part := fill(`{"text":%s}`, r.text)
	if r.tool != nil {
		name, arguments := r.tool(r.request.Backend)
		part = fill(`{"functionCall":{"name":%s,"args":%s}}`, name, json.RawMessage(arguments))
	}
	r.send(geminiReply(part))
}

func geminiReply(part string) string {
	return fill(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%s,"cachedContentTokenCount":%s,`+
		`"candidatesTokenCount":%s,"totalTokenCount":%s}}`,
		json.RawMessage(part),
		InputTokens+CachedTokens, CachedTokens, OutputTokens, InputTokens+CachedTokens+OutputTokens)
}
