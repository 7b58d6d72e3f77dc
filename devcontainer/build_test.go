package devcontainer

import (
	"encoding/pem"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestImagesToPull(t *testing.T) {
	for _, test := range []struct {
		dockerfile, target string
		want               []string
	}{
		{byteOrderMark + "from \\\r\n# why\r\n  --platform=$BUILDPLATFORM a:1 as Base\r\nFROM base", "",
			[]string{"a:1"}},
		{"ARG V=1\nARG GIVEN=no NAME=\"b\"\nARG BOTH=$NAME:${V}\nFROM ${BOTH}-${GIVEN}${V:+x}${NONE:-y}", "",
			[]string{"b:1-yesxy"}},
		{"# syntax=front:1\nFROM scratch\nCOPY --from=c /a /b\nRUN --mount=type=bind,from=d x", "",
			[]string{"c", "d", "front:1"}},
		{"FROM a\nFROM unused AS u\nFROM b AS dev\nCOPY --from=0 / /\nFROM prod", "dev", []string{"a", "b"}},
		{"FROM a\nRUN python <<-'END'\nfrom os import path\n\tEND\nCOPY --from=b / /", "", []string{"a", "b"}},
		{"# escape=`\nFROM `\n a", "", []string{"a"}},
		{"FROM node AS node\nFROM a:$TARGETARCH\nCOPY --from=node / /", "", []string{"node"}},
	} {
		parsed := parseDockerfile([]byte(test.dockerfile), map[string]string{"GIVEN": "yes"})
		equal(t, test.dockerfile, parsed.images(test.target), test.want)
	}
}

func FuzzDockerfile(f *testing.F) {
	f.Add("# syntax=a\nARG A=${B:-c}\nFROM --x $A as b\nCOPY --from=0 [\"a\", \\\n\"b\"]\nRUN <<A\nA\n")
	f.Fuzz(func(t *testing.T, text string) {
		if images := parseDockerfile([]byte(text), nil).images("b"); slices.Contains(images, "") ||
			slices.Contains(images, "scratch") {
			t.Errorf("would pull %q", images)
		}
	})
}

func TestContext(t *testing.T) {
	options := project(t, tree{
		configPath: `{"build": {"dockerfile": "Dockerfile", "context": "..", "target": "t",
			"cacheFrom": "c", "args": {"N": 1}}}`,
		".devcontainer/Dockerfile": "FROM a AS t", "../secret": "canary", "link": "-> ../secret",
		".dockerignore": byteOrderMark + "# c\r\n.*\r\n**/*.log\r\nbig\r\n!big/*/keep\r\n",
		".env":          "x", "src/a.log": "x", "src/a.go": "a", "big/x/drop": "x", "big/x/keep": "k",
	})
	build := load(t, options).Build
	equal(t, "settings", []string{build.Dockerfile, build.Target, build.CacheFrom[0], build.Args["N"]},
		[]string{".devcontainer/Dockerfile", "t", "c", "1"})
	equal(t, "context", contextOf(t, build), tree{
		".devcontainer/Dockerfile": "FROM a AS t", "link": "-> ../secret", "src/a.go": "a", "big/x/keep": "k",
	})

	tree{configPath: `{"dockerFile": "Dockerfile", "context": "../src"}`,
		".devcontainer/Dockerfile.dockerignore": "*.go"}.write(t, options.Project)
	build = load(t, options).Build
	equal(t, "a Dockerfile outside its context", contextOf(t, build),
		tree{build.Dockerfile: "FROM a AS t", "a.log": "x"})
}

func TestDefaultFollowsTheProject(t *testing.T) {
	markers := []string{`GO_VERSION="` + defaultGo, `GO_VERSION="go1.99.0"`, "uv/install", "rustup", "bun --version",
		"SDKMAN", "docker-cli"}
	for _, test := range []struct {
		files  tree
		docker bool
		want   []string
	}{
		{tree{"package.json": "", "node_modules/go.mod": ""}, false, nil},
		{tree{"go.mod": "go 1.21\ntoolchain $(x)"}, true, []string{markers[0], "docker-cli"}},
		{tree{"go.mod": "module m\r\n\r\ngo 1.99\r\n"}, false, markers[1:2]},
		{tree{"api/pyproject.toml": "", "Cargo.toml": "", "bun.lock": "", "pom.xml": ""}, false, markers[2:6]},
	} {
		options := project(t, test.files)
		options.DockerCLI = test.docker
		definition := load(t, options)
		dockerfile := contextOf(t, definition.Build)["Dockerfile"]
		var got []string
		for _, marker := range markers {
			if strings.Contains(dockerfile, marker) {
				got = append(got, marker)
			}
		}
		equal(t, "parts", got, test.want)
		equal(t, "requests", definition.Requests == nil, true)
		for _, needsBuildKit := range []string{"<<", "--mount", "syntax="} {
			equal(t, needsBuildKit, strings.Contains(dockerfile, needsBuildKit), false)
		}
	}
}

func TestWrittenDefaultBuildsAsTheEmbeddedOne(t *testing.T) {
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("public")}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("private")}))
	options := project(t, tree{"go.mod": "", "../ca.pem": key + cert})
	options.BaseImage, options.BuildNetwork, options.CACerts = "mirror/debian", "host",
		[]string{filepath.Join(options.Project, "../ca.pem")}
	embedded := load(t, options).Build

	paths, err := WriteDefault(options)
	must(t, err)
	equal(t, "paths", paths, []string{".devcontainer/Dockerfile", ".devcontainer/ralph-ca.crt", configPath})
	definition := load(t, options)
	for _, build := range []*Build{embedded, definition.Build} {
		equal(t, "settings", []string{build.Args[baseImageArg], build.Network}, []string{"mirror/debian", "host"})
		equal(t, "pull", build.Pull, []string{"mirror/debian"})
		equal(t, "certificates", contextOf(t, build)[certsFile], cert)
	}
	equal(t, "Dockerfile", contextOf(t, definition.Build)["Dockerfile"], contextOf(t, embedded)["Dockerfile"])
	equal(t, "requests", definition.Requests == nil, true)

	must(t, os.Remove(filepath.Join(options.Project, ".devcontainer/Dockerfile")))
	paths, err = WriteDefault(options)
	equal(t, "a second write is refused whole", errors.Is(err, fs.ErrExist) && paths == nil, true)

	must(t, os.Rename(filepath.Join(options.Project, ".devcontainer"), filepath.Join(options.Project, "own")))
	must(t, os.Mkdir(filepath.Join(options.Project, ".devcontainer"), 0o755))
	must(t, os.Rename(filepath.Join(options.Project, "own"), filepath.Join(options.Project, ".devcontainer/own")))
	_, err = WriteDefault(options)
	wantError(t, err, ".devcontainer/own/devcontainer.json")
	must(t, os.RemoveAll(filepath.Join(options.Project, ".devcontainer")))

	options.CACerts = []string{filepath.Join(options.Project, "go.mod")}
	_, err = Load(options)
	wantError(t, err, "no certificate in PEM form")
}

func TestLayer(t *testing.T) {
	const remap = `RUN ["/bin/sh","/tmp/ralph-build/user.sh","me","501","20"]`
	for properties, want := range map[string]bool{
		`"remoteUser": "me"`: true, `"containerUser": "me:staff"`: true,
		`"remoteUser": "me", "updateRemoteUserUID": false`: false, `"remoteUser": "root"`: false,
		`"remoteUser": "1000"`: false,
	} {
		options := project(t, tree{configPath: `{"image": "a",` + properties + `}`})
		options.Owner = &Owner{501, 20}
		layer := resolve(t, options, Image{Ref: "a", User: "image"}).Layer
		equal(t, properties, layer != nil, want)
		if layer != nil {
			dockerfile := contextOf(t, layer)["Dockerfile"]
			equal(t, dockerfile, strings.Contains(dockerfile, remap) && strings.HasSuffix(dockerfile, "USER image\n"),
				true)
		}
	}

	options := project(t, tree{configPath: `{"image": "a"}`})
	options.Agents = []Agent{{"agent", "@maker/agent"}}
	layer := resolve(t, options, Image{Ref: "a"}).Layer
	equal(t, "Node's base is pulled for the project's image", layer.Pull, []string{"debian:bookworm-slim"})
	equal(t, "context", slices.Sorted(maps.Keys(contextOf(t, layer))),
		[]string{"Dockerfile", "agents.sh", "certs.sh", "feature.sh", "link.sh", certsFile, "user.sh", "workspace.sh"})
	_, err := load(t, options).Resolve(t.Context(), Image{Ref: "a", User: "x\nRUN y"})
	wantError(t, err, "no valid name")
	options.Default = true
	equal(t, "a layer for the default, which has the agents", resolve(t, options, Image{Ref: "a"}).Layer, nil)
}

func TestWithheldFilesReachNoBuild(t *testing.T) {
	options := project(t, tree{
		configPath:                 `{"build": {"dockerfile": "Dockerfile", "context": ".."}, "features": {"./f": {}}}`,
		".devcontainer/Dockerfile": "FROM a", ".dockerignore": "!.env\n!private/key", ".env": "secret",
		"private/key": "secret", "main.go": "",
		".devcontainer/f/install.sh": "", ".devcontainer/f/" + featureManifest: "{}", ".devcontainer/f/.env": "secret",
	})
	whole := load(t, options).Hash
	options.Withhold = true
	options.Private = func(name string) bool { return filepath.Base(name) == ".env" || name == "private" }
	definition := load(t, options)
	equal(t, "the image with those files is used", definition.Hash == whole, false)
	files := contextOf(t, definition.Build)
	_, sent := files["main.go"]
	equal(t, "the rest is sent", sent, true)
	maps.Copy(files, contextOf(t, resolve(t, options, Image{Ref: "a"}).Layer))
	for name, content := range files {
		equal(t, name, content == "secret", false)
	}
}
