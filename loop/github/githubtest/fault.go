package githubtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// fault is something that goes wrong with one request. A test adds it with a POST to /mock/faults.
type fault struct {
	// On is a regular expression that selects the request. It is matched against the request's method, URI and body,
	// joined by spaces.
	On string `json:"on"`
	// Kind is one of these:
	//
	//	outage      a 502, and nothing is done
	//	lost        a 502, although the request has had its effect
	//	empty       a 200 with no body
	//	limit       the hourly rate limit, which ends in a second
	//	secondary   a secondary rate limit, with Retry-After
	Kind string `json:"kind"`
}

func (s *Server) addFault(r *http.Request) reply {
	added := &fault{}
	read(r, added)
	s.faults = append(s.faults, added)
	return ok(added)
}

// takeFault removes and returns the first fault whose pattern matches the request. It returns a zero fault if none
// matches.
func (s *Server) takeFault(r *http.Request) fault {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := r.Method + " " + r.URL.RequestURI() + " " + string(body)
	i := slices.IndexFunc(s.faults, func(f *fault) bool { return regexp.MustCompile(f.On).MatchString(request) })
	if i < 0 || r.URL.Path == "/mock/faults" {
		return fault{}
	}
	found := *s.faults[i]
	s.faults = slices.Delete(s.faults, i, i+1)
	return found
}

func (s *Server) serveWithFaults(w http.ResponseWriter, r *http.Request) {
	switch s.takeFault(r).Kind {
	case "lost":
		s.api.ServeHTTP(httptest.NewRecorder(), r)
		fallthrough
	case "outage":
		refuse(http.StatusBadGateway, "Server Error").write(w)
	case "empty":
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	case "limit":
		now := time.Now()
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(now.Unix()+1, 10))
		refuse(http.StatusForbidden, "API rate limit exceeded for user ID 1.").write(w)
	case "secondary":
		w.Header().Set("Retry-After", "1")
		refuse(http.StatusTooManyRequests, "You have exceeded a secondary rate limit.").write(w)
	default:
		s.api.ServeHTTP(w, r)
	}
}
