package kube

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop/config"
	"ralph/sandbox"
)

// This file tests the driver as the package sandbox opens it, on a machine that has no Docker engine.

func (s *scene) sandboxOptions() sandbox.Options {
	return sandbox.Options{
		Project: s.project.Root, StateDir: filepath.Join(s.dir, "state"), Note: s.tell, Cluster: Open,
		Settings: config.Settings{Sandbox: s.project.Settings},
		LookupEnv: func(name string) (string, bool) {
			value := s.project.Getenv(name)
			return value, value != ""
		},
	}
}

// openInSandbox returns the driver that a sandbox makes, whose images follow the project's devcontainer.
func (s *scene) openInSandbox() (d *Driver) {
	s.t.Helper()
	options := s.sandboxOptions()
	options.Cluster = func(project sandbox.Project) (_ sandbox.Cluster, err error) {
		project.Binary = s.project.Binary
		d, err = open(project)
		return d, err
	}
	box, err := sandbox.Open(s.t.Context(), options)
	must(s.t, err)
	s.t.Cleanup(box.Close)
	return d
}

func (s *scene) writeDevcontainer(name, text string) {
	writeFile(s.t, filepath.Join(s.project.Root, ".devcontainer", name), text)
}

func TestAReadyImageNeedsNoDockerAndHasTheDevcontainersVariables(t *testing.T) {
	s := newScene(t)
	s.writeDevcontainer("devcontainer.json", `{"image": "base.invalid/base", "containerEnv": {"MODE": "test"}}`)
	d := s.openInSandbox()
	must(t, d.Check(t.Context()))
	_, err := d.Prepare(t.Context())
	must(t, err)
	wantEqual(t, "image", s.newest().Spec.Containers[0].Image, "work")
	wantEqual(t, "variable", s.up(d, sandbox.Spec{Name: "one"}).sh(`echo "$MODE"`), "test")
}

func TestAReadyImageCannotHaveAServiceThatMustBeBuilt(t *testing.T) {
	s := newScene(t)
	s.writeDevcontainer("devcontainer.json",
		`{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/workspace"}`)
	s.writeDevcontainer("compose.yaml", "services:\n  app: { image: base.invalid/base }\n  db: { build: . }\n")
	s.writeDevcontainer("Dockerfile", "FROM scratch\n")
	_, err := s.openInSandbox().Prepare(t.Context())
	wantError(t, err, "the service db has to be built", "set `registry`")
}

func TestARegistryNeedsDockerToBuildTheImage(t *testing.T) {
	s := newScene(t)
	s.project.Settings.Kubernetes.Image, s.project.Settings.Kubernetes.Registry = "", "registry.invalid/team"
	wantError(t, s.openInSandbox().Check(t.Context()), "the project's image cannot be built", "name a ready image")
}

func TestListAndCleanCoverPodsAndSnapshotsWithoutDocker(t *testing.T) {
	s := newScene(t)
	d := s.openInSandbox()
	d.lease.template = d.template.lease()
	p := s.runningPod(d)
	writeFile(t, d.snapshotFile("ready", workspaceFile), "")
	options := s.sandboxOptions()
	options.IsToManage = true
	manager, err := sandbox.Open(t.Context(), options)
	must(t, err)
	defer manager.Close()

	list, err := manager.Inventory().List(t.Context(), false)
	must(t, err)
	wantText(t, asJSON(list), p.name)
	removed, err := manager.Inventory().Clean(t.Context(), true)
	must(t, err)
	wantText(t, strings.Join(removed, ", "), "pod "+p.name, "job ", "snapshot ready")
	wantEqual(t, "objects", s.count(), census{made: 1})
	_, err = os.Stat(d.project.SnapshotDir)
	wantEqual(t, "the snapshots are gone", os.IsNotExist(err), true)
}

func TestListFindsThePodsOfAKilledLoopWhateverTheEngineIsNow(t *testing.T) {
	s := newScene(t)
	d := s.openInSandbox()
	d.lease.template = d.template.lease()
	p := s.runningPod(d)
	options := s.sandboxOptions()
	writeFile(t, filepath.Join(options.StateDir, "sandbox", d.project.Name+"-abc.json"),
		`{"Away": true, "Settings": `+asJSON(s.project.Settings)+`}`)
	options.IsToManage, options.Settings.Sandbox = true, config.Sandbox{Engine: "docker"}
	manager, err := sandbox.Open(t.Context(), options)
	must(t, err)
	defer manager.Close()

	list, err := manager.Inventory().List(t.Context(), false)
	must(t, err)
	wantText(t, asJSON(list), p.name)
	s.refuse(errBusy, "list pods")
	_, err = manager.Inventory().List(t.Context(), false)
	must(t, err)
	wantText(t, s.heard(), "The pods of a loop on Kubernetes are left out", "etcd has no leader")
}
