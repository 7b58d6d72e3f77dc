package proxy

import (
	"bytes"

	"github.com/tidwall/gjson"

	"ralph/loop"
)

// tally holds the token counts that one reply has stated. A reply may state its running totals several times, so the
// largest value of each count is kept.
type tally struct {
	loop.Usage
	// final says that the reply has stated its final count of output tokens.
	final bool
}

// readWhole reads the token counts from a reply that is not streamed, or from the last piece of a stream. The data may
// be a JSON object, a JSON array of objects, or server-sent events.
func (t *tally) readWhole(data []byte) {
	switch data = bytes.TrimSpace(data); {
	case bytes.HasPrefix(data, []byte("[")):
		for _, part := range gjson.ParseBytes(data).Array() {
			t.take(part)
		}
	case bytes.HasPrefix(data, []byte("{")):
		t.take(gjson.ParseBytes(data))
	default: // It is a stream that did not say so.
		for line := range bytes.Lines(data) {
			t.read(line)
		}
	}
}

// read reads one line of a stream of server-sent events.
func (t *tally) read(line []byte) {
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && bytes.Contains(data, []byte(`"usage`)) {
		t.take(gjson.ParseBytes(data))
	}
}

// take reads the token counts from one event or one whole reply, in the format of Anthropic, OpenAI or Gemini.
func (t *tally) take(event gjson.Result) {
	if usage := event.Get("message.usage"); usage.IsObject() {
		t.anthropic(usage)
		return
	}
	if inner := event.Get("response"); inner.IsObject() {
		event = inner
	}
	usage := event.Get("usage")
	switch gemini := event.Get("usageMetadata"); {
	case gemini.IsObject():
		input := gemini.Get("promptTokenCount").Int() + gemini.Get("toolUsePromptTokenCount").Int()
		output := gemini.Get("candidatesTokenCount").Int() + gemini.Get("thoughtsTokenCount").Int()
		t.withCached(input, gemini.Get("cachedContentTokenCount").Int(), output)
	case usage.Get("prompt_tokens").Exists():
		cached := usage.Get("prompt_tokens_details.cached_tokens").Int()
		t.withCached(usage.Get("prompt_tokens").Int(), cached, usage.Get("completion_tokens").Int())
	case usage.Get("input_tokens_details").Exists():
		cached := usage.Get("input_tokens_details.cached_tokens").Int()
		t.withCached(usage.Get("input_tokens").Int(), cached, usage.Get("output_tokens").Int())
	case usage.IsObject():
		t.anthropic(usage)
	default:
		return
	}
	t.final = t.Output > 0
}

func (t *tally) anthropic(usage gjson.Result) {
	t.Input = max(t.Input, usage.Get("input_tokens").Int())
	t.CacheRead = max(t.CacheRead, usage.Get("cache_read_input_tokens").Int())
	t.CacheWrite = max(t.CacheWrite, usage.Get("cache_creation_input_tokens").Int())
	t.Output = max(t.Output, usage.Get("output_tokens").Int())
}

// withCached records the token counts from an API whose count of input tokens includes the cached tokens. The tally
// keeps the two apart.
func (t *tally) withCached(input, cached, output int64) {
	input = max(input, t.Input+t.CacheRead)
	t.CacheRead = min(max(t.CacheRead, cached), input)
	t.Input = input - t.CacheRead
	t.Output = max(t.Output, output)
}
