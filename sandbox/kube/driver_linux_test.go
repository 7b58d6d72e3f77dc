package kube

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"ralph/devcontainer"
	"ralph/sandbox"
	"ralph/sandbox/internal/link"
)

func TestAPodRunsCommandsWithVariablesThatAreNotInItsSpec(t *testing.T) {
	s := newScene(t)
	s.images.Config.Env = map[string]string{"TOKEN": "it's secret"}
	w := s.up(s.prepared(), sandbox.Spec{Name: "ralph-p-one"})
	var output strings.Builder
	code, err := w.link.Run(t.Context(), link.Command{
		Argv:  []string{"/bin/sh", "-c", `cat; printf %s "$TOKEN"; test -w "$HOME" && exit 7`},
		Stdin: strings.NewReader("input, "), Stdout: &output,
	})
	must(t, err)
	wantEqual(t, "exit code", code, 7)
	wantEqual(t, "output", output.String(), "input, it's secret")
	wantEqual(t, "reported variable", lookUp(w.Env, "TOKEN"), "it's secret")
	wantEqual(t, "the spec has the variable", strings.Contains(asJSON(s.newest()), "it's secret"), false)

	second, err := w.Dial(t.Context(), w.User)
	must(t, err)
	w.sh("echo shared >file")
	w.link.Close()
	w.link = second
	wantEqual(t, "file over a second link", w.sh("cat file"), "shared")
}

func TestEachContainerHasOnePodAndNoneIsLeftBehind(t *testing.T) {
	s := newScene(t)
	d := s.prepared()
	listed := func() string {
		names, err := d.List(t.Context())
		must(t, err)
		return strings.Join(names, " ")
	}
	s.up(d, sandbox.Spec{Name: "ralph-p-one"}).sh("touch old")
	wantEqual(t, "after the first container", s.count(), census{pods: 1, jobs: 1, made: 1})
	s.up(d, sandbox.Spec{Name: "ralph-p-two"})
	wantEqual(t, "containers", listed(), "ralph-p-one ralph-p-two")
	s.up(d, sandbox.Spec{Name: "ralph-p-one"}).sh("test ! -e old")
	wantEqual(t, "after one was started again", s.count(), census{pods: 2, jobs: 1, made: 3})
	must(t, d.Stop(t.Context(), "ralph-p-two"))
	must(t, d.Down(t.Context(), "ralph-p-unknown"))
	wantEqual(t, "containers after one was stopped", listed(), "ralph-p-one")
	d.Close()
	wantEqual(t, "at the end", s.count(), census{made: 3})
}

func TestAContainerWaitsForRoomInAQuota(t *testing.T) {
	s := newScene(t)
	s.with(func() { s.quota = 1 })
	d := s.prepared()
	s.up(d, sandbox.Spec{Name: "ralph-p-idle"})
	must(t, d.Check(t.Context()))
	var reasons []string
	s.up(d, sandbox.Spec{Name: "ralph-p-next", AwaitRoom: func(ctx context.Context, why string) bool {
		reasons = append(reasons, why)
		must(t, d.Down(ctx, "ralph-p-idle"))
		return true
	}}).sh("true")
	wantEqual(t, "reasons", strings.Join(reasons, "; "), "exceeded quota: small")
}

func TestAContainerComesUpAfterTheClusterHasRemovedTheJobAndItsPods(t *testing.T) {
	s := newScene(t)
	d := s.prepared()
	s.with(func() { s.dropJob(s.made[0].OwnerReferences[0].Name) })
	s.up(d, sandbox.Spec{Name: "ralph-p-one"}).sh("true")
	wantText(t, s.heard(), "Starting another pod", "was deleted")
	wantEqual(t, "objects", s.count(), census{pods: 1, jobs: 1, made: 3})
}

// onWrite is a writer that only calls a function.
type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

func TestACommandInAnEvictedPodFailsWithTheClustersReason(t *testing.T) {
	s := newScene(t)
	w := s.up(s.prepared(), sandbox.Spec{Name: "ralph-p-one"})
	evict := onWrite(func() { s.changePods(isEvicted) })
	err := run(t.Context(), w.link, nil, evict, "/bin/sh", "-c", "echo started; exec sleep 3600")
	if !errors.Is(err, link.ErrBroken) {
		t.Fatalf("got %v, want a broken link", err)
	}
	wantText(t, w.WhyLost(), s.newest().Name, "Evicted: The node was low on disk")
	if _, err := w.Dial(t.Context(), w.User); !errors.Is(err, link.ErrBroken) {
		t.Errorf("a new link gives %v, want a broken link", err)
	}
}

func TestAnExecThatIsLostIsNotTakenForSuccess(t *testing.T) {
	s := newScene(t)
	d := s.prepared()
	s.with(func() { s.lostExecs = 1 })
	_, err := d.spare.script(t.Context(), strings.NewReader(""), "true")
	wantError(t, err, "cut short")
}

func TestAPodThatFailsWithoutAReasonIsReplacedOnAnotherNode(t *testing.T) {
	s := newScene(t)
	s.with(func() { s.lostExecs = 1 })
	s.up(s.prepared(), sandbox.Spec{Name: "ralph-p-one"}).sh("true")
	wantText(t, s.heard(), "Starting another pod", "on the node node-a")
	wantText(t, asJSON(s.newest().Spec.Affinity), `"operator":"NotIn","values":["node-a"]`)
	wantEqual(t, "objects", s.count(), census{pods: 1, jobs: 1, made: 2})
}

func TestEachKillForLackOfMemoryIsReportedOnce(t *testing.T) {
	s := newScene(t)
	w := s.up(s.prepared(), sandbox.Spec{Name: "ralph-p-one"})
	wantEqual(t, "mishap before a kill", w.Mishap(t.Context(), w.link), "")
	writeFile(t, filepath.Join(w.sh("pwd"), "sys/fs/cgroup/memory.events"), "oom 1\noom_kill 1\n")
	wantText(t, w.Mishap(t.Context(), w.link), "ran out of memory", "its limit is 2Gi")
	wantEqual(t, "mishap when asked again", w.Mishap(t.Context(), w.link), "")
}

func TestRalphIsSentUnlessTheImageHasTheSameProgram(t *testing.T) {
	for name, c := range map[string]struct {
		inImage string
		uploads int
	}{
		"the image has the same": {fakeRalph, 0},
		"the image has another":  {"#!/bin/sh\nexit 1\n", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			writeFile(t, filepath.Join(s.image, "ralph"), c.inImage)
			d := s.prepared()
			for _, container := range []string{"ralph-p-one", "ralph-p-two"} {
				w := s.up(d, sandbox.Spec{Name: container})
				wantEqual(t, "program", w.sh(`cat "$(command -v ralph)"`)+"\n", fakeRalph)
			}
			s.with(func() { wantEqual(t, "uploads", s.uploads, c.uploads) })
		})
	}
}

func TestAnImageThatLacksAProgramBlocksTheLoop(t *testing.T) {
	s := newScene(t)
	writeFile(t, filepath.Join(s.image, "gzip"), "#!/bin/sh\necho 'gzip: not found' >&2; exit 127\n")
	s.blocked("the image lacks a program: gzip: not found")
}

func TestAUserWhoMayNotExecIsPointedToTheRole(t *testing.T) {
	s := newScene(t)
	s.refuse(errNoRight, "create pods/exec")
	s.blocked("run a program in a pod", seeRole)
}

func TestAMovedTagIsToldAndMakesTheNextLoopSetUpAgain(t *testing.T) {
	s := newScene(t)
	d := s.open()
	before, err := d.Prepare(t.Context())
	must(t, err)
	s.up(d, sandbox.Spec{Name: "ralph-p-one"})
	wantEqual(t, "notes", s.heard(), "")
	s.with(func() { s.node = runsNewerImage })
	s.up(d, sandbox.Spec{Name: "ralph-p-two"})
	wantText(t, s.heard(), "The image's tag has moved")
	after, err := s.open().Prepare(t.Context())
	must(t, err)
	wantEqual(t, "the key is the same", before.Key == after.Key, false)
}

func TestTheUserIsToldWhatAPodCannotHave(t *testing.T) {
	s := newScene(t)
	s.images.Config.Run.Privileged = true
	s.images.Config.Mounts = []devcontainer.Mount{{Type: devcontainer.MountBind, Source: "/a", Target: "/b"}}
	w := s.up(s.prepared(), sandbox.Spec{Name: "ralph-p-one"})
	wantText(t, s.heard(), "the workspace runs without privileges", `the mount at "/b"`)
	wantEqual(t, "mounts", len(w.Config.Mounts), 0)
}
