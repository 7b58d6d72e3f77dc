package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// These constants limit the URL, the headers and the body of one request to a package host, in bytes. A storage host's
// signed URL can be 2 KiB long.
const (
	maxAddress = 4 << 10
	maxHeaders = 8 << 10
	maxFetch   = 256 << 10
)

// downloadHeaders lists the request headers that are passed on to a package host. Authorization is among them, because
// a private registry needs it.
const downloadHeaders = `Accept Accept-Encoding Authorization Cache-Control Git-Protocol If-Modified-Since If-None-Match
	If-Range Range User-Agent`

// download passes a request on to a package host. It returns a Denial if the request is an upload, is too large, or
// would take the loop past [MaxCounted].
func (p *Proxy) download(w http.ResponseWriter, r *http.Request, to Rule, at *url.URL) error {
	deny := func(why string) error { return &Denial{Target: to.String(), Why: why} }
	reads := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0
	fetches := r.Method == http.MethodPost && isPlain(r.URL) && path.Base(r.URL.Path) == "git-upload-pack" &&
		r.URL.RawQuery == ""
	if !reads && !fetches || r.URL.Query().Get("service") == "git-receive-pack" {
		return deny("only downloads pass")
	}
	passing := strings.Fields(downloadHeaders)
	if fetches {
		passing = append(passing, "Content-Type", "Content-Encoding")
	}
	header, parts := http.Header{}, []string{r.URL.RequestURI()}
	for _, name := range passing {
		for _, value := range r.Header[name] {
			header.Add(name, value)
			parts = append(parts, value)
		}
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxFetch+1))
	switch {
	case err != nil:
		return err
	case len(parts[0]) > maxAddress || headerSize(header) > maxHeaders || len(body) > maxFetch:
		return deny("a request is too large for a download")
	case !p.options.Ledger.spend(to, append(parts, string(body))):
		return deny(fmt.Sprintf("package hosts have been sent their %d MiB", MaxCounted>>20))
	}
	return p.forward(w, withContent(r, header, body), to, at, nil)
}

// isPlain reports whether a URL's path is free of dot segments, unusual escapes and special characters, so that every
// server reads the path as the proxy does.
func isPlain(at *url.URL) bool {
	return at.RawPath == "" && path.Clean(at.Path) == at.Path && !strings.ContainsAny(at.Path, `;%\?#`)
}

// withContent returns a copy of the request with the given header and body.
func withContent(r *http.Request, header http.Header, body []byte) *http.Request {
	r = r.WithContext(r.Context())
	r.Header, r.ContentLength, r.TransferEncoding = header, int64(len(body)), nil
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, _ = r.GetBody()
	return r
}
