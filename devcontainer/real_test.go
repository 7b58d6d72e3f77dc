//go:build real

package devcontainer

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// docker runs the Docker client against the engine that scripts/test-engine.sh started for builds.
func docker(t *testing.T, stdin []byte, args ...string) string {
	t.Helper()
	host := os.Getenv("RALPH_TEST_BUILD_HOST")
	if host == "" && os.Getenv("CI") == "" {
		t.Skip("needs an engine: use make test-real")
	} else if host == "" {
		t.Fatal("RALPH_TEST_BUILD_HOST is not set")
	}
	cmd := exec.Command("docker", append([]string{"--host", host}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("docker %s: %v\n%s%s", args[0], err, out, &stderr)
	}
	return string(out)
}

func buildImage(t *testing.T, build *Build) string {
	t.Helper()
	var context bytes.Buffer
	must(t, build.WriteContext(&context))
	tag := "ralph-test-layer:" + strings.ToLower(rand.Text())
	args := []string{"build", "--tag", tag, "--network", build.Network, "--file", build.Dockerfile}
	for name, value := range build.Args {
		args = append(args, "--build-arg", name+"="+value)
	}
	docker(t, context.Bytes(), append(args, "-")...)
	t.Cleanup(func() { docker(t, nil, "rmi", "--no-prune", tag) })
	return tag
}

func runIn(t *testing.T, image, user string, argv ...string) string {
	t.Helper()
	return docker(t, nil, append([]string{"run", "--rm", "--network", "none", "--user", user, image}, argv...)...)
}

func TestRealLayer(t *testing.T) {
	options := project(t, tree{
		configPath: `{"image": "ralph-test-busybox", "remoteUser": "dev",
			"features": {"./f": {"text": "it's $x"}}}`,
		".devcontainer/f/" + featureManifest: `{"containerEnv": {"PATH": "/f/bin:${PATH}", "QUOTED": "a\"b\\c"}}`,
		".devcontainer/f/install.sh": "#!/bin/sh\r\necho \"$TEXT $QUOTED $(id -u)\" > /installed\r\n" +
			"echo 'echo Welcome; export FROM_PROFILE=yes' > \"$_REMOTE_USER_HOME/.profile\"\r\n",
	})
	options.BuildNetwork, options.Owner, options.Dirs = "none", &Owner{4321, 4322}, []string{".cache/deep", "/history"}
	c := resolve(t, options, Image{Ref: "ralph-test-busybox", User: "dev"})
	image := buildImage(t, c.Layer)

	equal(t, "the image", runIn(t, image, "", shell(`cat /installed; echo "${PATH%%:*}"; id -u; id -g
		stat -c %u:%g ~/.profile ~/.cache ~/.cache/deep /history | uniq; ls /tmp`)...),
		"it's $x a\"b\\c 0\n/f/bin\n4321\n4322\n4321:4322\n")
	probe, _ := c.Probe()
	env, err := probe.Parse([]byte(runIn(t, image, c.RemoteUser, probe.Argv...)))
	must(t, err)
	equal(t, "probed", env["FROM_PROFILE"], "yes")
}
