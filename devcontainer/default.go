package devcontainer

import (
	"bytes"
	"embed"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"ralph/loop"
	"ralph/loop/textfile"
)

//go:embed default layer
var assets embed.FS

func asset(name string) []byte {
	data, err := assets.ReadFile(name)
	if err != nil {
		// Callers pass only the names of embedded files, so a failure to read one is a bug in ralph.
		panic(err)
	}
	return data
}

// A Dockerfile gets the user's base image in the build argument baseImageArg, and the user's CA certificates in the
// file certsFile.
const (
	baseImageArg = "RALPH_BASE_IMAGE"
	certsFile    = "ralph-ca.crt"
)

const (
	// defaultGo is the version of Go in the default image, unless the project needs a newer one.
	defaultGo = "go1.26.8"
	maxCerts  = 4 << 20
)

// defaultOwner is the user that default/user.Dockerfile makes.
var defaultOwner = Owner{UID: 1000, GID: 1000}

// defaultDockerfile builds the default Dockerfile from the embedded fragments that the project needs. The fragments
// that most projects use, including the agent CLIs, come first, so that those projects can share the engine's cached
// layers.
func defaultDockerfile(options Options) []byte {
	var parts [][]byte
	add := func(isWanted bool, name string) {
		if isWanted {
			parts = append(parts, asset("default/"+name+".Dockerfile"))
		}
	}
	// addAt adds the named Dockerfile fragment, with the version filled in. It adds nothing if the version is empty.
	addAt := func(version, name string) {
		if version != "" {
			part := asset("default/" + name + ".Dockerfile")
			parts = append(parts, bytes.Replace(part, []byte(`"VERSION"`), []byte(`"`+version+`"`), 1))
		}
	}
	add(true, "node")
	add(true, "tools")
	if len(options.Agents) > 0 {
		var w layerWriter
		w.addAgents(options.Agents)
		w.line(`RUN ["rm", "-rf", %q]`, scratch)
		parts = append(parts, w.Bytes())
	}
	m := findManifests(options.Project)
	if m.has("go.mod", "go.work") {
		addAt(m.goVersion(), "go")
	}
	add(m.has("pyproject.toml", "requirements.txt", "setup.py", "Pipfile", "uv.lock", "pytest.ini", "conftest.py") ||
		m.pythonVersion() != "" || m.poetry() != "", "python")
	add(m.has("Cargo.toml", "rust-toolchain.toml"), "rust")
	add(m.has("bun.lock", "bun.lockb", "bunfig.toml") ||
		strings.HasPrefix(m.inPackageJSON("packageManager"), "bun@"), "bun")
	add(m.has("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", ".sdkmanrc"),
		"java")
	add(options.DockerCLI, "docker")
	addAt(m.poetry(), "poetry")
	addAt(m.pythonVersion(), "project-python")
	addAt(m.nodeVersion(), "project-node")
	addAt(m.packageManager(), "manager")
	add(true, "user")
	return bytes.Join(parts, []byte("\n"))
}

// readCerts returns the certificates in the named PEM files, joined together. It drops all other blocks, so that a
// private key in such a file stays out of the image.
func readCerts(names []string) (certs []byte, err error) {
	for _, name := range names {
		data, err := readFile(name, maxCerts)
		if err != nil {
			return nil, fmt.Errorf("read the CA certificates: %w", err)
		}
		before := len(certs)
		for block, rest := pem.Decode([]byte(textfile.Decode(data))); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certs = append(certs, pem.EncodeToMemory(block)...)
			}
		}
		if len(certs) == before {
			return nil, loop.Problemf("%s holds no certificate in PEM form", name).Fix("convert it with openssl x509")
		}
	}
	return certs, nil
}

// WriteDefault writes the default devcontainer for this project into .devcontainer, and returns the paths of the
// written files, relative to the project. The user's base image and certificates are not written, but still apply. If
// any of the files already exists, or if the project has another devcontainer.json, WriteDefault writes nothing and
// returns [fs.ErrExist].
func WriteDefault(options Options) (written []string, err error) {
	root, err := os.OpenRoot(options.Project)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// The written Dockerfile does not install the agent CLIs, because ralph adds them to every project's image anyway.
	options.Agents = nil
	files := []file{
		plainFile(".devcontainer/Dockerfile", defaultDockerfile(options)),
		plainFile(".devcontainer/"+certsFile, nil),
		plainFile(".devcontainer/devcontainer.json", asset("default/devcontainer.json")),
	}
	taken, _ := fs.Glob(root.FS(), nestedConfigs) // The pattern is valid.
	taken = append(taken, ".devcontainer.json")
	for _, entry := range files {
		taken = append(taken, entry.Name)
	}
	for _, name := range taken {
		if _, err := root.Lstat(name); err == nil {
			return nil, loop.Problemf("%s: %v", name, fs.ErrExist).Fix("remove it first to get the default")
		}
	}
	for _, entry := range files {
		if err := root.MkdirAll(path.Dir(entry.Name), 0o755); err != nil {
			return written, err
		}
		if err := root.WriteFile(entry.Name, entry.Data, entry.Mode); err != nil {
			return written, err
		}
		written = append(written, entry.Name)
	}
	return written, nil
}
