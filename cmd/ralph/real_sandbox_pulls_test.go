//go:build real && unix

package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// sandboxPulls builds a Dockerfile that needs a session with BuildKit, from images whose tags move.
func sandboxPulls(t *testing.T, bin string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String()
	fill := strings.NewReplacer("HOST", host, "OWN", runtime.GOARCH).Replace
	u := newSandboxUser(t, bin, os.Getenv("RALPH_TEST_BUILD_HOST"),
		"../.config/ralph/config.toml", "[sandbox]\nbuildNetwork = 'none'\n",
		".devcontainer.json", `{"dockerComposeFile": "compose.yaml", "service": "app"}`,
		"Dockerfile", fill(`FROM --platform=$BUILDPLATFORM HOST/base AS base-OWN
			FROM base-${TARGETARCH}
			RUN --mount=type=secret,id=optional echo "$WORD" >/etc/word`),
		"compose.yaml", fill(`services: {app: {build: ., depends_on: [other]}, other: {
			image: HOST/other, platform: linux/s390x, init: true, expose: [80], working_dir: /tmp,
			command: [sh, -c, 'echo $$WORD >index.html; exec httpd -f']}}`))
	seed := u.busybox(t)
	defer u.shell(t, fill("ralph sandbox clean; docker rmi HOST/other"))

	for _, round := range []struct{ pushed, flag, want string }{
		{"old", "", "old-OWN\nold-s390x\n"},
		{"new", "", "old-OWN\nold-s390x\n"},
		{"new", "--rebuild", "new-OWN\nnew-s390x\n"},
	} {
		pushForTwoPlatforms(t, seed, host, round.pushed)
		out := u.shell(t, "ralph sandbox "+round.flag+" -- sh -c 'cat /etc/word; wget -qO- http://other'")
		if !strings.HasSuffix(out, fill(round.want)) {
			t.Errorf("%+v: got %s", round, out)
		}
	}
}

// busybox reads the test image from the user's engine.
func (u sandboxUser) busybox(t *testing.T) v1.Image {
	t.Helper()
	file := filepath.Join(t.TempDir(), "image.tar")
	u.shell(t, "docker save ralph-test-busybox >"+file)
	image, err := tarball.ImageFromPath(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// pushForTwoPlatforms pushes seed as base and as other. For each platform, $WORD is word and the
// architecture. Both have this machine's programs, and so can run.
func pushForTwoPlatforms(t *testing.T, seed v1.Image, host, word string) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	repository, err := name.NewRegistry(host)
	check(err)
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{runtime.GOARCH, "s390x"} {
		config, err := seed.ConfigFile()
		check(err)
		config.Architecture = arch
		config.Config.Env = append(config.Config.Env, "WORD="+word+"-"+arch)
		image, err := mutate.ConfigFile(seed, config)
		check(err)
		entry := mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}}
		index = mutate.AppendManifests(index, entry)
	}
	for _, image := range []string{"base", "other"} {
		check(remote.WriteIndex(repository.Repo(image).Tag("latest"), index))
	}
}
