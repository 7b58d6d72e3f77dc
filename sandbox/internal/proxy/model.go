package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"ralph/loop/lazy"
)

// maxCall is the largest body of a model call, in bytes. The model services accept nothing larger.
const maxCall = 64 << 20

// Model is a model service, and an API key for it that stays on the host.
type Model struct {
	// URL is the service's base URL. The proxy sends the key to no other scheme, host or port. Unless Opaque is set, it
	// also sends the key to no path outside this URL.
	URL                 *url.URL
	Placeholder, Secret string
	// Named says that the user configured the URL. The service may then have a private IP address.
	Named bool
	// Opaque says that ralph does not know the service's API. The proxy then replaces the placeholder with the key in
	// requests to any path.
	Opaque bool
}

func (m Model) target() Rule {
	to, _ := Target(m.URL)
	return to
}

// errUpgrade refuses a WebSocket with the HTTP status 426, which makes an agent's CLI fall back to plain HTTP at once.
// With any other status, the CLI would keep retrying.
var errUpgrade = errors.New("model calls pass only as plain HTTP requests")

const (
	apiPrefix = `(?:/openai)?(?:/v1|/v1alpha|/v1beta)?(?:/deployments/[\w.-]+)?`
	modelPath = `/models/[\w.@-]+`
)

// calls matches the known calls of the model APIs, such as "POST /v1/messages". The path is relative to the service's
// base URL. The only capturing group matches if the call uses tokens.
var calls = lazy.Regexp(`^(?:GET ` + apiPrefix + `(?:/models|` + modelPath + `)` +
	`|POST ` + apiPrefix + `(?:/messages/count_tokens|` + modelPath + `:countTokens` +
	`|(/messages|/responses|/responses/compact|/chat/completions|` + modelPath + `:(?:streamG|g)enerateContent)))$`)

// takes reports whether the API key may be sent with a request. The result `uses` says that the request uses tokens.
func (m Model) takes(r *http.Request) (takes, uses bool) {
	if m.Opaque {
		return true, false
	}
	below, ok := strings.CutPrefix(r.URL.Path, strings.TrimSuffix(m.URL.Path, "/"))
	match := calls().FindStringSubmatch(r.Method + " " + below)
	if !ok || match == nil || !isPlain(r.URL) {
		return false, false
	}
	return true, match[1] != ""
}

// callModel checks a request to a model service, and forwards it with the real API key in place of the placeholder. It
// returns a Denial if the request is not allowed. A request to a host in Policy.Allowed is forwarded unchecked, unless
// it carries a placeholder or a token that was obtained with the API key.
func (p *Proxy) callModel(w http.ResponseWriter, r *http.Request, to Rule, at *url.URL) error {
	policy := p.Policy()
	shown := p.credentials(r, policy.modelsAt(to))
	if len(shown.keys) == 0 && !shown.issued && anyMatches(policy.Allowed, to) {
		return p.forward(w, r, to, at, nil)
	} else if shown.foreign {
		return &Denial{Target: to.String(), Why: "a credential that is not the sandbox's"}
	}
	service := policy.modelsAt(to)[0]
	if len(shown.keys) > 0 {
		service = shown.keys[0]
	}
	if r.Header.Get("Upgrade") != "" && !service.Opaque {
		return errUpgrade
	}
	takes, uses := service.takes(r)
	if !takes || !service.Opaque && (len(shown.keys) == 0 || !knownQuery(r.URL)) {
		return &Denial{Target: to.String(), Why: "not a model call", Final: true}
	}
	out := r.WithContext(r.Context())
	if service.Opaque {
		_ = http.NewResponseController(w).EnableFullDuplex()
	} else {
		body, err := readCall(w, r, to, policy)
		if err != nil {
			return err
		}
		out = withContent(r, r.Header, body)
	}
	var size int64
	if uses {
		size = out.ContentLength
	}
	call, err := p.openMeter().begin(r.Context(), to, size)
	if err != nil {
		return err
	}
	defer call.end()
	out = withKeys(call.ctx, out, shown.keys)
	// The request is sent with the scheme of the service's URL, and not the client's. Otherwise a client could make the
	// proxy send the key over plain HTTP.
	origin := &url.URL{Scheme: service.URL.Scheme, Host: to.String()}
	return p.forward(w, out, to, origin, func(reply *http.Response) error {
		if service.Opaque && len(shown.keys) > 0 {
			call.issue = p.issue
		}
		return call.watch(reply, shown.keys)
	})
}

// readCall reads and checks the body of a model call, and returns the body to forward. It refuses a call whose tokens
// could not be counted, or that would make the service connect to other hosts against the policy. For a streamed chat
// completion, it adds the option that makes the reply include token counts.
func readCall(w http.ResponseWriter, r *http.Request, to Rule, policy Policy) ([]byte, error) {
	var read bytes.Buffer
	read.Grow(int(min(max(r.ContentLength, 0), 4<<20)) + bytes.MinRead)
	if _, err := io.Copy(&read, http.MaxBytesReader(w, r.Body, maxCall)); err != nil {
		return nil, err
	}
	body := read.Bytes()
	isJSON := r.Header.Get("Content-Encoding") == "" && bytes.HasPrefix(bytes.TrimSpace(body), []byte("{"))
	if len(body) > 0 && !isJSON {
		return nil, &Denial{Target: to.String(), Why: "a model call that is not plain JSON", Final: true}
	}
	var streams, fetches, detaches bool
	gjson.ParseBytes(body).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "stream":
			streams = value.Bool()
		case "background":
			detaches = detaches || value.Bool()
		case "mcp_servers":
			fetches = fetches || len(value.Array()) > 0
		case "tools":
			fetches = fetches || slices.ContainsFunc(value.Array(), reachesOut)
		}
		return true
	})
	switch {
	case detaches:
		return nil, &Denial{Target: to.String(), Why: "a call whose tokens cannot be counted", Final: true}
	case fetches && !policy.Public && policy.Own == nil && !anyMatches(policy.Allowed, to):
		return nil, &Denial{Target: to.String(), Why: "a call that has the service connect to another host"}
	case streams && strings.HasSuffix(r.URL.Path, "/chat/completions"):
		return sjson.SetBytes(body, "stream_options.include_usage", true)
	}
	return body, nil
}

// reachesOut reports whether a tool definition in a model call would make the model service connect to an address that
// the caller chooses. Web fetches and remote MCP servers are such tools.
func reachesOut(tool gjson.Result) (reaches bool) {
	tool.ForEach(func(key, value gjson.Result) bool {
		kind := key.Str == "type" && (value.Str == "mcp" || strings.HasPrefix(value.Str, "web_fetch"))
		reaches = kind || key.Str == "urlContext" || key.Str == "url_context"
		return !reaches
	})
	return reaches
}

// knownQuery reports whether a URL's query has only the parameters that agents' CLIs send with a model call.
func knownQuery(at *url.URL) bool {
	known := strings.Fields("alt api-version beta client_version key limit pageSize pageToken")
	query, err := url.ParseQuery(at.RawQuery)
	for name := range query {
		if !slices.Contains(known, name) {
			return false
		}
	}
	return err == nil
}
