//go:build real && unix

package service

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ralph/loop/config"
)

// needEngine returns the name of a new image, which is also that of the test's container, and a way to call docker.
func needEngine(t *testing.T) (string, func(args ...string) string) {
	if os.Getenv("DOCKER_HOST") == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("run this under scripts/test-engine.sh")
		}
		t.Skip("run this under scripts/test-engine.sh")
	}
	name := fmt.Sprintf("ralph-%s-%d", strings.ToLower(t.Name()), os.Getpid())
	docker := func(args ...string) string {
		t.Helper()
		out, err := exec.Command("docker", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("docker %v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	t.Cleanup(func() {
		_ = exec.Command("docker", "rm", "--force", name).Run()
		_ = exec.Command("docker", "rmi", name).Run()
	})
	docker("create", "--name", name, "ralph-test-busybox", "true")
	docker("commit", "--change", `CMD ["sh", "-c", "trap exit TERM; sleep 600 & wait"]`, name, name)
	docker("rm", name)
	return name, docker
}

func stateOf(docker func(...string) string, name string) string {
	return docker("ps", "--all", "--filter", "name=^"+name+"$", "--format", "{{.State}}")
}

func TestRealContainerIsMadeRestartedAndRemoved(t *testing.T) {
	name, docker := needEngine(t)
	service := config.Service{Type: config.ServiceDocker, ContainerName: name, ImageName: name}
	killed := newFixture(t, service)
	killed.ensure()
	docker("stop", name)
	killed.ensure()
	if state := stateOf(docker, name); state != "running" {
		t.Fatalf("after a fall it is %q", state)
	}

	// The same loop in a new ralph knows the container for its own.
	resumed := newFixture(t, service)
	resumed.ensure()
	resumed.Stop()
	if state := stateOf(docker, name); state != "" || len(resumed.notes) > 0 {
		t.Errorf("after Stop it is %q; notes: %q", state, resumed.notes)
	}
}

func TestRealContainerOfTheUserIsLeftAsItWasFound(t *testing.T) {
	name, docker := needEngine(t)
	docker("run", "--detach", "--name", name, name)
	for _, found := range []string{"running", "exited"} {
		f := newFixture(t, config.Service{Type: config.ServiceDocker, ContainerName: name})
		f.ensure()
		during := stateOf(docker, name)
		f.Stop()
		if after := stateOf(docker, name); during != "running" || after != found {
			t.Errorf("found %s, then %s, left %s", found, during, after)
		}
		docker("stop", name)
	}
	newFixture(t, config.Service{Type: config.ServiceDocker,
		ContainerName: name + "-gone"}).fails("there is no container")
}
