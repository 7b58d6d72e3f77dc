package proxy

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

// These constants list the headers and the query parameters in which model services look for a credential.
const (
	credentialHeaders = "Authorization X-Api-Key X-Goog-Api-Key Api-Key Cookie"
	credentialQueries = "key api_key api-key apiKey access_token token"
)

// shown describes the credentials that were found in an HTTP request to a model service.
type shown struct {
	// keys lists the model services whose placeholder is in the request.
	keys []Model
	// issued says that the request has a token which the service gave out in exchange for an API key. foreign says that
	// it has a credential which is neither such a token nor a placeholder.
	issued, foreign bool
}

func (p *Proxy) credentials(r *http.Request, models []Model) (s shown) {
	var values []string
	for name := range strings.FieldsSeq(credentialHeaders) {
		values = append(values, r.Header[name]...)
	}
	for name := range strings.FieldsSeq(credentialQueries) {
		values = append(values, r.URL.Query()[name]...)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, value := range values {
		value = strings.TrimPrefix(value, "Bearer ")
		i := slices.IndexFunc(models, func(m Model) bool { return m.Placeholder == value })
		switch {
		case i >= 0:
			s.keys = append(s.keys, models[i])
		case p.issued[value] && models[0].Opaque:
			s.issued = true
		case value != "" && value != "Bearer":
			s.foreign = true
		}
	}
	return s
}

// issue records an access token or refresh token that a model service has returned in exchange for an API key. The
// proxy then accepts that token in later requests. This applies only to services with [Model.Opaque].
func (p *Proxy) issue(token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.issued[token] = true
}

// withKeys returns a copy of the request with the real API keys in place of their placeholders, in the credential
// headers and in the query parameter "key". The copy asks for an uncompressed reply, so that the proxy can read it. Any
// other header that might hold a credential or redirect the call is removed.
func withKeys(ctx context.Context, r *http.Request, keys []Model) *http.Request {
	r = r.Clone(ctx)
	suspect := strings.Fields("auth token key secret cookie signature override forwarded -url user-project")
	for name, values := range r.Header {
		lower := strings.ToLower(name)
		has := func(part string) bool { return strings.Contains(lower, part) }
		if slices.Contains(strings.Fields(credentialHeaders), name) {
			for _, key := range keys {
				for i := range values {
					values[i] = strings.Replace(values[i], key.Placeholder, key.Secret, 1)
				}
			}
		} else if slices.ContainsFunc(suspect, has) && lower != "sec-websocket-key" {
			delete(r.Header, name)
		}
	}
	if query := r.URL.Query(); query.Has("key") {
		for _, key := range keys {
			if query.Get("key") == key.Placeholder {
				query.Set("key", key.Secret)
			}
		}
		r.URL.RawQuery = query.Encode()
	}
	r.Header.Set("Accept-Encoding", "identity")
	return r
}
