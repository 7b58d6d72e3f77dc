//go:build real && slow

package devcontainer

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"
)

func debianOptions(t *testing.T, files tree) Options {
	options := project(t, files)
	options.BaseImage, options.BuildNetwork = "ralph-test-debian", "host"
	options.CACerts = []string{"/etc/ssl/certs/ca-certificates.crt"}
	return options
}

func TestRealAgentOnAnImageWithoutNode(t *testing.T) {
	options := debianOptions(t, tree{configPath: `{"image": "ralph-test-debian"}`})
	options.Agents = []Agent{{"json5", "json5@2.2.3"}}
	image := buildImage(t, resolve(t, options, Image{Ref: "ralph-test-debian"}).Layer)
	equal(t, "output", runIn(t, image, "nobody", shell("json5 --version; command -v node || echo no node")...),
		"2.2.3\nno node\n")
}

// The makers' sites are replaced by a server that has nothing, so each part takes its fallback.
func TestRealToolchains(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	options := debianOptions(t, tree{"go.mod": "", "uv.lock": "", "Cargo.toml": "", "bun.lock": "", "pom.xml": ""})
	options.DockerCLI = true
	build := load(t, options).Build
	dockerfile := &build.files[slices.IndexFunc(build.files, func(f file) bool { return f.Name == build.Dockerfile })]
	dockerfile.Data = regexp.MustCompile(`https://[a-z.]+`).ReplaceAll(dockerfile.Data, []byte(server.URL))

	equal(t, "output", runIn(t, buildImage(t, build), "", "sh", "-ec", `cd
		for tool in git zsh gh rg gcc make npm npx python pip cargo bun java mvn docker; do
			$tool --version >/dev/null
		done
		echo 'package main; func main() { print() }' >main.go && go run main.go
		echo "$(id -un) $DEVCONTAINER $(node -p 'Boolean(process.release.lts)') $(go env GOVERSION)"`),
		"dev true true "+defaultGo+"\n")
}
