package devcontainer

import (
	"bytes"
	"embed"
	"encoding/pem"
	"fmt"
	"go/version"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/textfile"
)

//go:embed default layer
var assets embed.FS

func asset(name string) []byte {
	data, err := assets.ReadFile(name)
	if err != nil {
		panic(err) // the names are constants
	}
	return data
}

// The names by which a Dockerfile takes the user's settings.
const (
	baseImageArg = "RALPH_BASE_IMAGE"
	certsFile    = "ralph-ca.crt"
)

const (
	// defaultGo is the version in default/go.Dockerfile.
	defaultGo = "go1.26.8"
	maxCerts  = 4 << 20
)

// defaultOwner is the user that default/user.Dockerfile makes.
var defaultOwner = Owner{UID: 1000, GID: 1000}

// toolchains names each optional part of the default image, and the files that call for it.
var toolchains = []struct {
	name  string
	files []string
}{
	{"go", []string{"go.mod", "go.work"}},
	{"python", []string{"pyproject.toml", "requirements.txt", "setup.py", "Pipfile", "uv.lock", ".python-version"}},
	{"rust", []string{"Cargo.toml", "rust-toolchain.toml"}},
	{"bun", []string{"bun.lock", "bun.lockb", "bunfig.toml"}},
	{"java", []string{"pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", ".sdkmanrc"}},
}

// defaultDockerfile joins the parts that the project calls for. What all projects
// share comes first, so that they share the engine's cache too.
func defaultDockerfile(options Options) []byte {
	parts := []string{"node", "tools"}
	present := projectFiles(options.Project)
	for _, toolchain := range toolchains {
		if slices.ContainsFunc(toolchain.files, func(name string) bool { return present[name] }) {
			parts = append(parts, toolchain.name)
		}
	}
	if options.DockerCLI {
		parts = append(parts, "docker")
	}
	var texts [][]byte
	for _, part := range append(parts, "user") {
		texts = append(texts, asset("default/"+part+".Dockerfile"))
	}
	return bytes.Replace(bytes.Join(texts, []byte("\n")), []byte(defaultGo), []byte(goVersion(options.Project)), 1)
}

// projectFiles returns the names in the project's root and in the folders directly under it.
func projectFiles(project string) map[string]bool {
	present := map[string]bool{}
	entries, _ := os.ReadDir(project) // what cannot be read calls for nothing
	for _, entry := range entries {
		name := entry.Name()
		present[name] = true
		if entry.IsDir() && name[0] != '.' && !slices.Contains([]string{"node_modules", "vendor", "testdata", "docs"}, name) {
			children, _ := os.ReadDir(filepath.Join(project, name))
			for _, child := range children {
				present[child.Name()] = true
			}
		}
	}
	return present
}

// goVersion is the default's Go, or the one that the project needs if that is newer.
func goVersion(project string) string {
	newest := defaultGo
	for _, name := range []string{"go.mod", "go.work"} {
		data, _ := readFile(filepath.Join(project, name), maxDocument)
		for line := range strings.Lines(string(data)) {
			words := strings.Fields(line)
			if len(words) < 2 || words[0] != "go" && words[0] != "toolchain" {
				continue
			}
			wanted := "go" + strings.TrimPrefix(words[1], "go")
			if wanted == version.Lang(wanted) {
				wanted += ".0" // a language version is not a release
			}
			if !strings.Contains(wanted, "-") && version.Compare(wanted, newest) > 0 {
				newest = wanted
			}
		}
	}
	return newest
}

// readCerts joins the certificates in the files. A private key beside them stays out of the image.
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

// WriteDefault writes the default, as this project would get it, into .devcontainer
// and returns the paths, relative to the project. The user's base image and
// certificates are not written, but still apply. If any of the files, or another
// devcontainer.json, exists, it writes nothing and returns [fs.ErrExist].
func WriteDefault(options Options) (written []string, err error) {
	root, err := os.OpenRoot(options.Project)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files := []file{
		plainFile(".devcontainer/Dockerfile", defaultDockerfile(options)),
		plainFile(".devcontainer/"+certsFile, nil),
		plainFile(".devcontainer/devcontainer.json", asset("default/devcontainer.json")),
	}
	for _, entry := range append(slices.Clone(files), file{Name: ".devcontainer.json"}) {
		if _, err := root.Lstat(entry.Name); err == nil {
			return nil, loop.Problemf("%s: %v", entry.Name, fs.ErrExist).Fix("remove it first to get the default")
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
