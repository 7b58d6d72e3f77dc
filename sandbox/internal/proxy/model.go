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

// maxCall is the largest body of a model call. The services take no more.
const maxCall = 64 << 20

// Model is a model service, and an API key for it that stays on the host.
type Model struct {
	// URL is the service's base. The key goes to no other origin, and to no path outside it.
	URL                 *url.URL
	Placeholder, Secret string
	// Named says that the user gave the URL, so that its address may be private.
	Named bool
	// Opaque says that the service's calls are not known, so that the key is put in on every path.
	Opaque bool
}

func (m Model) target() Rule {
	to, _ := Target(m.URL)
	return to
}

// errUpgrade makes a CLI that tries a WebSocket use HTTP at once. After another refusal it tries again and again.
var errUpgrade = errors.New("model calls pass only as plain HTTP requests")

const (
	apiPrefix = `(?:/openai)?(?:/v1|/v1alpha|/v1beta)?(?:/deployments/[\w.-]+)?`
	modelPath = `/models/[\w.@-]+`
)

// calls matches a method and a path below a service's base. Its group is set for a call that uses tokens.
var calls = lazy.Regexp(`^(?:GET ` + apiPrefix + `(?:/models|` + modelPath + `)` +
	`|POST ` + apiPrefix + `(?:/messages/count_tokens|` + modelPath + `:countTokens` +
	`|(/messages|/responses|/responses/compact|/chat/completions|` + modelPath + `:(?:streamG|g)enerateContent)))$`)

// takes reports whether the key may go with a request, and whether that uses tokens.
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

// callModel passes a model call on, with the key in place of its placeholder.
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
	// The scheme is the service's own, or a client could have the key sent in the clear.
	origin := &url.URL{Scheme: service.URL.Scheme, Host: to.String()}
	return p.forward(w, out, to, origin, func(reply *http.Response) error {
		if service.Opaque && len(shown.keys) > 0 {
			call.issue = p.issue
		}
		return call.watch(reply, shown.keys)
	})
}

// readCall returns the body of a model call as it may go on.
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

// reachesOut reports whether a tool makes the service itself connect to an address that the caller chooses.
func reachesOut(tool gjson.Result) (reaches bool) {
	tool.ForEach(func(key, value gjson.Result) bool {
		kind := key.Str == "type" && (value.Str == "mcp" || strings.HasPrefix(value.Str, "web_fetch"))
		reaches = kind || key.Str == "urlContext" || key.Str == "url_context"
		return !reaches
	})
	return reaches
}

// knownQuery reports whether a query has only what the CLIs send with a model call.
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
