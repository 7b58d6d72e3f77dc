package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	dockerimage "github.com/docker/docker/api/types/image"
	"google.golang.org/protobuf/encoding/protowire"
)

// fakeImages are the images of a [fakeEngine]. It can pull any image whose name lacks the word "missing", and build any
// Dockerfile that lacks the step `RUN false`. Each build asks its session for the login at registry.test.
type fakeImages struct {
	mu    sync.Mutex
	byTag map[string]dockerimage.InspectResponse
	// sessions has the connection of each build's session, by its id.
	sessions sync.Map
	history  imageHistory
}

// imageHistory is what the engine has done with images so far.
type imageHistory struct {
	pulled, pushed []string
	// contexts has the files that each build was sent.
	contexts []map[string]string
	// login is the latest answer of a session.
	login string
}

func (all *fakeImages) addRoutes(routes *http.ServeMux) {
	all.byTag = map[string]dockerimage.InspectResponse{}
	routes.HandleFunc("POST /session", all.openSession)
	for pattern, answer := range map[string]http.HandlerFunc{
		"GET /images/json":         all.list,
		"POST /images/create":      all.pull,
		"POST /build":              all.build,
		"POST /commit":             all.commit,
		"/images/{nameAndVerb...}": all.answerAbout,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			all.mu.Lock()
			defer all.mu.Unlock()
			answer(w, r)
		})
	}
}

// fullTag returns the one spelling under which an image is stored.
func fullTag(name string) string {
	if !strings.Contains(name, ":") {
		name += ":latest"
	}
	return strings.TrimPrefix(name, "docker.io/library/")
}

func tagIn(r *http.Request, parameter string) string {
	return fullTag(r.FormValue(parameter) + ":" + r.FormValue("tag"))
}

func (all *fakeImages) add(tag string, digests ...string) dockerimage.InspectResponse {
	all.byTag[tag] = dockerimage.InspectResponse{ID: rand.Text(), Architecture: runtime.GOARCH, RepoDigests: digests}
	return all.byTag[tag]
}

func (all *fakeImages) tags() []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Sorted(maps.Keys(all.byTag))
}

func (all *fakeImages) has(name string) bool { return slices.Contains(all.tags(), fullTag(name)) }

func (all *fakeImages) past() imageHistory {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.history
}

func (all *fakeImages) list(w http.ResponseWriter, _ *http.Request) {
	reply(w, []dockerimage.Summary{{RepoTags: slices.Collect(maps.Keys(all.byTag))}})
}

func (all *fakeImages) commit(w http.ResponseWriter, r *http.Request) {
	reply(w, all.add(tagIn(r, "repo")))
}

func (all *fakeImages) answerAbout(w http.ResponseWriter, r *http.Request) {
	name, verb := r.PathValue("nameAndVerb"), ""
	if r.Method != http.MethodDelete {
		slash := strings.LastIndexByte(name, '/')
		name, verb = name[:slash], name[slash+1:]
	}
	if verb == "push" {
		name += ":" + r.FormValue("tag")
	}
	found, exists := all.byTag[fullTag(name)]
	switch {
	case !exists:
		http.NotFound(w, r)
	case verb == "json":
		reply(w, found)
	case verb == "tag":
		all.byTag[tagIn(r, "repo")] = found
	case verb == "push":
		all.history.pushed = append(all.history.pushed, name)
	default:
		delete(all.byTag, fullTag(name))
		reply(w, []dockerimage.DeleteResponse{})
	}
}

// progressMessage is one line of the answer to a pull or a build.
type progressMessage struct{ Stream, Error string }

func (all *fakeImages) pull(w http.ResponseWriter, r *http.Request) {
	tag := tagIn(r, "fromImage")
	if strings.Contains(tag, "missing") {
		reply(w, progressMessage{Error: "manifest unknown"})
		return
	}
	all.add(tag, tag+"@sha256:0")
	all.history.pulled = append(all.history.pulled, tag)
}

func (all *fakeImages) build(w http.ResponseWriter, r *http.Request) {
	files, query := untar(r.Body), r.URL.Query()
	_, _ = io.Copy(io.Discard, r.Body)
	all.history.contexts = append(all.history.contexts, files)
	if conn, ok := all.sessions.LoadAndDelete(query.Get("session")); ok {
		all.history.login = askForLogin(<-conn.(chan net.Conn), "registry.test")
	}
	reply(w, progressMessage{Stream: "STEP 1: FROM base\n"})
	if strings.Contains(files[query.Get("dockerfile")], "RUN false") {
		reply(w, progressMessage{Stream: "the step speaks\n"})
		reply(w, progressMessage{Error: "exit code: 1"})
		return
	}
	all.add(query.Get("t"))
}

func (all *fakeImages) openSession(w http.ResponseWriter, r *http.Request) {
	// The build may arrive as soon as the connection has been taken over, so the session must be known before that.
	opened := make(chan net.Conn, 1)
	all.sessions.Store(r.Header.Get("X-Docker-Expose-Session-Uuid"), opened)
	conn, _ := takeOver(w, r)
	opened <- conn
}

// askForLogin calls a session as BuildKit does, and returns the bytes of the answer.
func askForLogin(conn net.Conn, host string) string {
	defer func() { _ = conn.Close() }()
	client := &http.Transport{Protocols: new(http.Protocols)}
	client.Protocols.SetUnencryptedHTTP2(true)
	client.DialContext = func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	question := protowire.AppendString(protowire.AppendTag(make([]byte, 5), 1, protowire.BytesType), host)
	const address = "http://session/moby.filesync.v1.Auth/Credentials"
	request, _ := http.NewRequest(http.MethodPost, address, bytes.NewReader(question))
	response, err := client.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}
