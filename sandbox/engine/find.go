package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/go-connections/tlsconfig"

	"ralph/loop"
)

// endpoint is the address of an engine, and the setting that named it.
type endpoint struct {
	host   string
	origin string
	tls    *tlsconfig.Options
}

// find picks the endpoint that the docker CLI would use. If that is the default socket and it is missing, find tries
// the usual sockets of other engines.
func find(getenv func(string) string) (endpoint, error) {
	if host := getenv("DOCKER_HOST"); host != "" {
		found := endpoint{host: host, origin: "DOCKER_HOST"}
		if verify := getenv("DOCKER_TLS_VERIFY") != ""; verify || getenv("DOCKER_TLS") != "" {
			found.tls = certificates(cmp.Or(getenv("DOCKER_CERT_PATH"), configDir(getenv)), !verify)
		}
		return found, nil
	}
	name := getenv("DOCKER_CONTEXT")
	if name == "" {
		file, err := userConfig(getenv)
		if err != nil {
			return endpoint{}, err
		}
		name = file.CurrentContext
	}
	if name != "" && name != "default" {
		return fromContext(configDir(getenv), name)
	}
	if runtime.GOOS == "windows" {
		return endpoint{host: "npipe:////./pipe/docker_engine", origin: "the default"}, nil
	}
	return endpoint{host: "unix://" + firstExisting(usualSockets(getenv)), origin: "the default"}, nil
}

func configDir(getenv func(string) string) string {
	return cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(getenv("HOME"), ".docker"))
}

func userConfig(getenv func(string) string) (*configfile.ConfigFile, error) {
	file, err := config.Load(configDir(getenv))
	if err != nil {
		return nil, fmt.Errorf("read Docker's configuration: %w", err)
	}
	return file, nil
}

func fromContext(dir, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	data, err := os.ReadFile(filepath.Join(dir, "contexts", "meta", id, "meta.json"))
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	if err != nil {
		return endpoint{}, loop.Problemf("read Docker context %q: %v", name, err).
			Fix("choose another with `docker context use`, or set DOCKER_HOST")
	}
	docker := meta.Endpoints.Docker
	found := endpoint{host: docker.Host, origin: fmt.Sprintf("Docker context %q", name)}
	if certs := filepath.Join(dir, "contexts", "tls", id, "docker"); exists(certs) || docker.SkipTLSVerify {
		found.tls = certificates(certs, docker.SkipTLSVerify)
	}
	return found, nil
}

// certificates returns TLS options that use the docker CLI's files ca.pem, cert.pem and key.pem in dir. A file that
// does not exist is left out.
func certificates(dir string, skipVerify bool) *tlsconfig.Options {
	file := func(name string) string {
		if path := filepath.Join(dir, name); exists(path) {
			return path
		}
		return ""
	}
	return &tlsconfig.Options{
		CAFile: file("ca.pem"), CertFile: file("cert.pem"), KeyFile: file("key.pem"),
		InsecureSkipVerify: skipVerify, ExclusiveRootPools: true,
	}
}

func usualSockets(getenv func(string) string) []string {
	sockets := []string{"/var/run/docker.sock"}
	under := func(dir string, paths ...string) {
		for _, path := range paths {
			if dir != "" {
				sockets = append(sockets, filepath.Join(dir, path))
			}
		}
	}
	under(getenv("HOME"), ".colima/default/docker.sock", ".rd/docker.sock", ".docker/run/docker.sock",
		".docker/desktop/docker.sock", ".orbstack/run/docker.sock")
	under(getenv("XDG_RUNTIME_DIR"), "docker.sock", "podman/podman.sock")
	return append(sockets, "/run/podman/podman.sock")
}

// firstExisting returns the first path that exists. If none does, it returns the first path.
func firstExisting(paths []string) string {
	for _, path := range paths {
		if exists(path) {
			return path
		}
	}
	return paths[0]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
