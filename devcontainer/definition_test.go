package devcontainer

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const configPath = ".devcontainer/devcontainer.json"

// tree maps paths to contents. A content of "-> TARGET" makes a link.
type tree map[string]string

func (files tree) write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

var hostEnv = map[string]string{"HOME": "/home/someone", "TOKEN": "s3cr3t\"value", "EMPTY": ""}

// project makes a project named app, whose parent folder is the test's own too.
func project(t testing.TB, files tree) Options {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	dir := filepath.Join(parent, "app")
	must(t, os.Mkdir(dir, 0o755))
	files.write(t, dir)
	return Options{Project: dir, LookupEnv: func(name string) (string, bool) {
		value, ok := hostEnv[name]
		return value, ok
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, options Options) *Definition {
	t.Helper()
	definition, err := Load(options)
	must(t, err)
	return definition
}

func resolve(t *testing.T, options Options, image Image) *Container {
	t.Helper()
	container, err := load(t, options).Resolve(t.Context(), image)
	must(t, err)
	return container
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotJSON, _ := json.Marshal(got)
		wantJSON, _ := json.Marshal(want)
		t.Errorf("%s:\n got %s\nwant %s", what, gotJSON, wantJSON)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %v, want one line with %q", err, text)
	}
}

// contextOf returns the files and links in a build's context.
func contextOf(t *testing.T, build *Build) tree {
	t.Helper()
	var archive bytes.Buffer
	must(t, build.WriteContext(&archive))
	return filesIn(t, &archive)
}

func filesIn(t *testing.T, archive io.Reader) tree {
	t.Helper()
	files := tree{}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		data, err := io.ReadAll(reader)
		must(t, err)
		switch header.Typeflag {
		case tar.TypeReg:
			files[header.Name] = string(data)
		case tar.TypeSymlink:
			files[header.Name] = "-> " + header.Linkname
		}
	}
}

func TestFind(t *testing.T) {
	image := func(name string) string { return `{"image": "` + name + `"}` }
	for _, test := range []struct {
		files tree
		file  string
		want  string
	}{
		{tree{configPath: image("a"), ".devcontainer.json": image("b"),
			".devcontainer/c/devcontainer.json": image("c")}, "", "a"},
		{tree{".devcontainer.json": image("b"), ".devcontainer/c/devcontainer.json": image("c")}, "", "b"},
		{tree{".devcontainer/c/devcontainer.json": image("c")}, "", "c"},
		{tree{configPath: image("a"), "other.json": image("d")}, "other.json", "d"},
		{tree{".devcontainer/notes.md": ""}, "", ""},
	} {
		options := project(t, test.files)
		options.File = test.file
		equal(t, "image", load(t, options).Image, test.want)
	}
	_, err := Load(project(t, tree{".devcontainer/a/devcontainer.json": "", ".devcontainer/b/devcontainer.json": ""}))
	wantError(t, err, "several devcontainers")
}

const byteOrderMark = "\uFEFF"

func TestFileAsPeopleSaveIt(t *testing.T) {
	options := project(t, tree{configPath: `{"image":"a","runArgs":["--init"]}`})
	clean := load(t, options)
	tree{configPath: byteOrderMark +
		"// Mine.\r\n{\r\n\t\"runArgs\": [\"--init\",], /* why */\r\n\t\"image\": \"a\",\r\n" +
		`"customizations": {"vscode": {"x": "${env:TOKEN}"}},` + "\r\n} // end"}.write(t, options.Project)
	saved := load(t, options)
	equal(t, "hash", saved.Hash, clean.Hash)
	equal(t, "requests", len(saved.Requests), 0)
}

func TestRefusals(t *testing.T) {
	for property, want := range map[string]string{
		`"name" "x"`: "devcontainer.json: not valid JSON at line 3, column 8",
		`"remoteUser": 3`: "devcontainer.json: line 3: remoteUser: must be a " +
			"string, not a JSON number",
		`"build": {"options": "x"}`:                          "line 3: build: options must be an array",
		`"privileged": "yes"`:                                "privileged: must be true or false",
		`"containerEnv": {"A": []}`:                          "containerEnv: must be a string",
		`"postCreateCommand": {"a": {}}`:                     "a command must be a string, an array",
		`"userEnvProbe": "bash"`:                             `"bash" must be none, loginShell`,
		`"runArgs": ["--volumes-from=x"]`:                    "line 3: runArgs: --volumes-from is not supported",
		`"runArgs": ["-P"]`:                                  "-P is not supported",
		`"runArgs": ["--init", "bash"]`:                      `"bash" is not a flag`,
		`"runArgs": ["--memory", "lots"]`:                    "--memory",
		`"runArgs": ["--cpus=NaN"]`:                          "number of processors",
		`"runArgs": ["--cap-add"]`:                           "needs an argument",
		`"runArgs": ["-l", "ralph.project=/x"]`:              "reserved",
		`"runArgs": ["-v", "/a:/b:rshared"]`:                 "rshared is not supported",
		`"runArgs": ["--cpus", "${env:TOKEN}"]`:              `"${localEnv:TOKEN}"`,
		`"runArgs": ["--\u001b[2J"]`:                         `--\x1b[2J is not supported`,
		`"mounts": ["target=/a,volume-opt=device=/"]`:        "volume-opt is not supported",
		`"mounts": ["source=/etc,target=/a"]`:                "add type=bind",
		`"mounts": ["source=v,target=a"]`:                    "absolute path",
		`"appPort": [70000]`:                                 "must read like 3000",
		`"workspaceFolder": "src"`:                           "must be an absolute path",
		`"workspaceMount": "src=v,dst=/workspaces/app"`:      "must hold the project",
		`"build": {"dockerfile": "Missing"}`:                 "build: .devcontainer/Missing: file does not exist",
		`"build": {"dockerfile": "."}`:                       "not a regular file",
		`"build": {"dockerfile": "D", "options":["--ssh"]}`:  "--ssh is not supported",
		`"features": {"fish": {}}`:                           "fish: a Feature must be named as",
		`"features": {"http://a.example/f.tgz": {}}`:         "must begin with https://",
		`"features": {"./": {}}`:                             "it is not a Feature",
		`"image": ""`:                                        `give an "image"`,
		`"name": "` + strings.Repeat("x", maxDocument) + `"`: "larger than 256KiB",
	} {
		_, err := Load(project(t,
			tree{configPath: "{\n\"image\": \"a\",\n" + property + "\n}", ".devcontainer/D": "FROM a"}))
		wantError(t, err, want)
	}
}

func TestDefaultPassesOverTheProjectsOwn(t *testing.T) {
	options := project(t, tree{configPath: `{"dockerComposeFile": "compose.yml", "service": "app"}`})
	_, err := Load(options)
	wantError(t, err, "compose.yml: file does not exist")
	options.Default = true
	equal(t, "pull", load(t, options).Build.Pull, []string{"debian:bookworm-slim"})
}

func TestVariables(t *testing.T) {
	vars := newVariables("/src/app", "", project(t, nil).LookupEnv)
	vars.folder = "/project/sub"
	for text, want := range map[string]string{
		"${localEnv:HOME}/x ${env:HOME}":                                  "/home/someone/x /home/someone",
		"${localEnv:UNSET}|${localEnv:EMPTY:d}":                           "|",
		"${localEnv:UNSET:http://a:1}":                                    "http://a:1",
		"${localWorkspaceFolder} ${localWorkspaceFolderBasename}":         "/src/app app",
		"${containerWorkspaceFolder} ${containerWorkspaceFolderBasename}": "/project/sub sub",
		"${PATH} ${containerEnv:A} $HOME } ${":                            "${PATH} ${containerEnv:A} $HOME } ${",
		"${X:-${localWorkspaceFolder}}":                                   "${X:-/src/app}",
		"${localEnv:UNSET:$}{localEnv:TOKEN}":                             "${localEnv:TOKEN}",
	} {
		equal(t, text, vars.expand(text, ""), want)
	}
	equal(t, "the reference CLI's id", devcontainerID(map[string]string{
		"devcontainer.local_folder": "/src/a&b", "devcontainer.config_file": "/src/a&b/.devcontainer/devcontainer.json",
	}), "0vpclbijafpsi2rv9l5v93mpqdgk1jnsu2rt6rtjitbnpjv9p2ou")
}

func TestHash(t *testing.T) {
	files := tree{
		configPath: `{"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"A": "${localEnv:ARG}"}},
			"remoteEnv": {"T": "${localEnv:ROTATED}"}, "features": {"./f": {}}}`,
		".devcontainer/Dockerfile":   "FROM a\nCOPY *.txt .devcontainer/lib /\nCOPY . /src",
		".devcontainer/lib/setup":    "1",
		".devcontainer/f/install.sh": "1", ".devcontainer/f/" + featureManifest: "{}",
		"requirements.txt": "1", "main.go": "1",
	}
	edit := func(name, content string) func(*Options) {
		return func(o *Options) { tree{name: content}.write(t, o.Project) }
	}
	setenv := func(name string) func(*Options) {
		return func(o *Options) { o.LookupEnv = func(asked string) (string, bool) { return "new", asked == name } }
	}
	for name, test := range map[string]struct {
		change  func(*Options)
		rebuild bool
	}{
		"nothing":        {func(*Options) {}, false},
		"a source file":  {edit("main.go", "2"), false},
		"a remote token": {setenv("ROTATED"), false},
		"a build arg":    {setenv("ARG"), true},
		"the Dockerfile": {edit(".devcontainer/Dockerfile", files[".devcontainer/Dockerfile"]+"\nRUN x"), true},
		"a copied file":  {edit("requirements.txt", "2"), true},
		"a copied tree":  {edit(".devcontainer/lib/setup", "2"), true},
		"a Feature":      {edit(".devcontainer/f/install.sh", "2"), true},
		"the lockfile":   {edit(".devcontainer/devcontainer-lock.json", `{"features": {"a": {}}}`), true},
		"an agent":       {func(o *Options) { o.Agents = []Agent{{"a", "a"}} }, true},
	} {
		options := project(t, files)
		before := load(t, options).Hash
		test.change(&options)
		equal(t, name+" rebuilds", load(t, options).Hash != before, test.rebuild)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(`{"image":"a","runArgs":["-v","a:/b:ro","-p","[::1]:1:2/udp","--device=/d:r","-e","TOKEN"],"appPort":1,}`)
	f.Add(`{"image":"${env:TOKEN}","mounts":["type=bind,src=${env:TOKEN},dst=/b",{"target":"/c"}],
		"postStartCommand":{"a":["b"]}}`)
	f.Add(`{"image":"a","workspaceMount":"src=.,dst=/w,type=bind","remoteEnv":{"A":null},
		"features":{"a.example/b:1":"2"}}//`)
	options := project(f, tree{configPath: ""})
	f.Fuzz(func(t *testing.T, text string) {
		// Paths stay within the test's folder.
		if slices.ContainsFunc([]string{"ocker", "env-file", "..", `\`}, func(s string) bool {
			return strings.Contains(text, s)
		}) {
			return
		}
		must(t, os.WriteFile(filepath.Join(options.Project, configPath), []byte(text), 0o644))
		definition, err := Load(options)
		var shown string
		if err != nil {
			shown = err.Error()
		} else {
			shown = strings.Join(lines(definition.Requests), " ")
		}
		if shown != printable(shown) || strings.Contains(shown, hostEnv["TOKEN"]) {
			t.Errorf("unfit to show: %q", shown)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for name, files := range map[string]tree{
		"default": {"go.mod": "go 1.26"},
		"build": {configPath: `{"build": {"dockerfile": "Dockerfile"}, "runArgs": ["--init"]}`,
			".devcontainer/Dockerfile": "FROM a\nCOPY . /"},
		"compose": {configPath: `{"dockerComposeFile": "compose.yml", "service": "a"}`,
			composePath: "services: {a: {image: a}, b: {image: b}}"},
	} {
		options := project(b, files)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				load(b, options)
			}
		})
	}
}
