package sandbox

import (
	"archive/tar"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/pkg/stdcopy"
)

// fakeEngine answers the Docker API on loopback. It remembers what it was asked to make, and runs nothing. So these
// tests show what ralph asks of an engine, and `make test-real` shows what a real engine makes of that.
//
// A container whose command is `exit N` ends at once with that code. Every other container runs until it is stopped.
type fakeEngine struct {
	host   string
	images fakeImages
	guest  fakeGuest

	// mu is held while a request is answered, except on a connection that has been taken over.
	mu         sync.Mutex
	info       system.Info
	containers map[string]*fakeContainer
	volumes    map[string]bool
	// execs has the command of each exec, by its id.
	execs map[string][]string
}

type fakeContainer struct {
	api.CreateRequest
	id, name string
	state    api.State
	starts   int
	// files holds what was copied into the container, by path.
	files map[string]string
}

// mountAt returns the container's mount at a path. Its type is empty if there is none.
func (c fakeContainer) mountAt(target string) mount.Mount {
	if i := slices.IndexFunc(c.HostConfig.Mounts, func(m mount.Mount) bool { return m.Target == target }); i >= 0 {
		return c.HostConfig.Mounts[i]
	}
	return mount.Mount{}
}

func newFakeEngine(t *testing.T) *fakeEngine {
	e := &fakeEngine{
		containers: map[string]*fakeContainer{}, volumes: map[string]bool{}, execs: map[string][]string{},
		info: system.Info{NCPU: 8, MemTotal: 16 << 30, MemoryLimit: true, PidsLimit: true, CPUCfsQuota: true},
	}
	routes := http.NewServeMux()
	e.images.addRoutes(routes)
	routes.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.45") })
	routes.HandleFunc("POST /exec/{id}/start", e.startExec)
	for pattern, answer := range map[string]http.HandlerFunc{
		"GET /info":                    func(w http.ResponseWriter, _ *http.Request) { reply(w, e.info) },
		"GET /volumes":                 e.listVolumes,
		"DELETE /volumes/{id}":         e.removeVolume,
		"GET /containers/json":         e.list,
		"POST /containers/create":      e.create,
		"GET /containers/{id}/json":    e.with(inspectFake),
		"POST /containers/{id}/start":  e.with(startFake),
		"POST /containers/{id}/stop":   e.with(stopFake),
		"DELETE /containers/{id}":      e.with(e.remove),
		"GET /containers/{id}/logs":    e.with(logsOfFake),
		"PUT /containers/{id}/archive": e.with(unpackInFake),
		"GET /containers/{id}/archive": e.with(packFromFake),
		"POST /containers/{id}/exec":   e.with(e.createExec),
		"GET /exec/{id}/json":          e.inspectExec,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			e.mu.Lock()
			defer e.mu.Unlock()
			answer(w, r)
		})
	}
	version := regexp.MustCompile(`^/v[\d.]+`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = version.ReplaceAllString(r.URL.Path, "")
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	e.host = "tcp://" + server.Listener.Addr().String()
	return e
}

func reply[T any](w http.ResponseWriter, body T) { _ = json.NewEncoder(w).Encode(body) }

// takeOver turns a request's connection into a plain stream, as the engine does for an exec or a build's session.
func takeOver(w http.ResponseWriter, r *http.Request) (net.Conn, error) {
	_, _ = io.Copy(io.Discard, r.Body)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
	return conn, err
}

// container returns a copy of the container with a name. Its id is empty if there is none.
func (e *fakeEngine) container(name string) fakeContainer {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := e.containers[name]; c != nil {
		return *c
	}
	return fakeContainer{}
}

// change lets a test act on the engine, as its user or a crash would.
func (e *fakeEngine) change(act func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	act()
}

// addStranger adds a container that ralph did not make.
func (e *fakeEngine) addStranger(name string) {
	stranger := &fakeContainer{id: "theirs", name: name}
	stranger.Config, stranger.HostConfig = &api.Config{}, &api.HostConfig{}
	e.change(func() { e.containers[name] = stranger })
}

// leftovers names all containers and volumes.
func (e *fakeEngine) leftovers() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Concat(slices.Sorted(maps.Keys(e.containers)), slices.Sorted(maps.Keys(e.volumes)))
}

// with answers a request about one container, which the request names by its id or its name.
func (e *fakeEngine) with(answer func(http.ResponseWriter, *http.Request, *fakeContainer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, c := range e.containers {
			if wanted := r.PathValue("id"); c.id == wanted || c.name == wanted {
				answer(w, r, c)
				return
			}
		}
		http.NotFound(w, r)
	}
}

func (e *fakeEngine) create(w http.ResponseWriter, r *http.Request) {
	c := &fakeContainer{id: rand.Text(), name: r.FormValue("name"), files: map[string]string{}}
	c.state.StartedAt = time.Time{}.Format(time.RFC3339Nano)
	err := json.NewDecoder(r.Body).Decode(&c.CreateRequest)
	if err != nil || e.containers[c.name] != nil || !e.images.has(c.Image) {
		http.Error(w, "the name is taken, or there is no such image", http.StatusConflict)
		return
	}
	for _, m := range c.HostConfig.Mounts {
		if m.Type == mount.TypeVolume && m.Source != "" {
			e.volumes[m.Source] = true
		}
	}
	e.containers[c.name] = c
	reply(w, api.CreateResponse{ID: c.id})
}

func (e *fakeEngine) remove(_ http.ResponseWriter, _ *http.Request, c *fakeContainer) {
	delete(e.containers, c.name)
}

func (e *fakeEngine) list(w http.ResponseWriter, r *http.Request) {
	var filters struct{ Label map[string]bool }
	_ = json.Unmarshal([]byte(r.FormValue("filters")), &filters)
	var found []api.Summary
	for _, c := range e.containers {
		owner, isLabelled := c.Labels[labelOwner]
		if isLabelled && (filters.Label[labelOwner] || filters.Label[labelOwner+"="+owner]) {
			names := []string{"/" + c.name}
			found = append(found, api.Summary{ID: c.id, Names: names, Labels: c.Labels, State: c.state.Status})
		}
	}
	reply(w, found)
}

func (e *fakeEngine) listVolumes(w http.ResponseWriter, _ *http.Request) {
	var list volume.ListResponse
	for name := range e.volumes {
		list.Volumes = append(list.Volumes, &volume.Volume{Name: name})
	}
	reply(w, list)
}

func (e *fakeEngine) removeVolume(_ http.ResponseWriter, r *http.Request) {
	delete(e.volumes, r.PathValue("id"))
}

func inspectFake(w http.ResponseWriter, _ *http.Request, c *fakeContainer) {
	found := api.InspectResponse{Config: c.Config}
	found.ContainerJSONBase = &api.ContainerJSONBase{ID: c.id, Name: "/" + c.name, State: &c.state}
	for _, m := range c.HostConfig.Mounts {
		found.Mounts = append(found.Mounts, api.MountPoint{Type: m.Type, Destination: m.Target, RW: !m.ReadOnly})
	}
	reply(w, found)
}

func startFake(_ http.ResponseWriter, _ *http.Request, c *fakeContainer) {
	c.starts++
	c.state = api.State{Status: api.StateRunning, Running: true, StartedAt: time.Now().Format(time.RFC3339Nano)}
	if code, ends := exitCodeOf(c.Cmd); ends {
		c.state.Status, c.state.Running, c.state.ExitCode = api.StateExited, false, code
	}
}

func stopFake(_ http.ResponseWriter, _ *http.Request, c *fakeContainer) {
	c.state.Status, c.state.Running = api.StateExited, false
}

// exitCodeOf reads a command that ends with `exit N`.
func exitCodeOf(argv []string) (code int, isExit bool) {
	_, number, found := strings.Cut(" "+strings.Join(argv, " "), " exit ")
	_, err := fmt.Sscanln(number, &code)
	return code, found && err == nil
}

func logsOfFake(w http.ResponseWriter, _ *http.Request, _ *fakeContainer) {
	_, _ = io.WriteString(stdcopy.NewStdWriter(w, stdcopy.Stderr), "no luck\n")
}

func unpackInFake(_ http.ResponseWriter, r *http.Request, c *fakeContainer) {
	for name, content := range untar(r.Body) {
		c.files[path.Join(r.URL.Query().Get("path"), name)] = content
	}
}

// packFromFake names the files as Podman does, from the top of the folder.
func packFromFake(w http.ResponseWriter, r *http.Request, c *fakeContainer) {
	w.Header().Set("X-Docker-Container-Path-Stat", "e30=")
	archive := tar.NewWriter(w)
	for name, content := range c.files {
		if below, ok := strings.CutPrefix(name, r.FormValue("path")); ok {
			_ = archive.WriteHeader(&tar.Header{Name: below, Size: int64(len(content))})
			_, _ = io.WriteString(archive, content)
		}
	}
	_ = archive.Close()
}

// untar returns the start of each file in an archive, by name.
func untar(r io.Reader) map[string]string {
	files, archive := map[string]string{}, tar.NewReader(r)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		content, _ := io.ReadAll(io.LimitReader(archive, 64<<10))
		files[header.Name] = string(content)
	}
	return files
}

func (e *fakeEngine) createExec(w http.ResponseWriter, r *http.Request, c *fakeContainer) {
	var options api.ExecOptions
	if err := json.NewDecoder(r.Body).Decode(&options); err != nil || !c.state.Running {
		http.Error(w, "the container is not running", http.StatusConflict)
		return
	}
	id := rand.Text()
	e.execs[id] = options.Cmd
	reply(w, api.ExecCreateResponse{ID: id})
}

func (e *fakeEngine) inspectExec(w http.ResponseWriter, r *http.Request) {
	code, _ := exitCodeOf(e.execs[r.PathValue("id")])
	reply(w, api.ExecInspect{ExitCode: code})
}

func (e *fakeEngine) startExec(w http.ResponseWriter, r *http.Request) {
	var argv []string
	e.change(func() { argv = e.execs[r.PathValue("id")] })
	conn, err := takeOver(w, r)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	stdout := stdcopy.NewStdWriter(conn, stdcopy.Stdout)
	if slices.Contains(argv, ServeCommand) {
		e.guest.serve(framedConn{conn, stdout})
	} else {
		_, _ = io.WriteString(stdout, "not ready\n")
	}
}

// framedConn is the container's side of an exec, whose output the engine puts into frames.
type framedConn struct {
	net.Conn
	stdout io.Writer
}

func (c framedConn) Write(data []byte) (int, error) { return c.stdout.Write(data) }
