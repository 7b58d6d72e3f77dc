package store_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/folder"
	"ralph/loop/store"
	"ralph/loop/store/storetest"
)

// stored is a loop that has a journal and nothing else. Its agent drives it, so it stays live without a runner.
type stored struct {
	id     string
	preset loop.Preset
	ended  bool
}

func add(t *testing.T, p *store.Project, loops ...stored) {
	t.Helper()
	storetest.Must(t, p.MakeDir())
	for _, s := range loops {
		l := p.Unshared(s.id)
		contract := loop.Contract{Driver: loop.DriverSelf, Goal: loop.Goal{Preset: s.preset, Prompt: "Work"}}
		storetest.Must(t, l.Begin(loop.Event{At: store.Now(), Started: &loop.Start{ID: s.id, Contract: contract}}))
		if s.ended {
			_, err := l.Record(loop.Event{Ended: &loop.End{Status: loop.StatusCompleted}})
			storetest.Must(t, err)
		}
	}
}

// chosen is the id of the loop that a name stands for, or else the error.
func chosen(p *store.Project, name string) string {
	l, _, err := p.Choose(name)
	if err != nil {
		return err.Error()
	}
	return l.ID
}

func TestALoopIsNamedByTheStartOrTheEndOfItsID(t *testing.T) {
	p := storetest.New(t, "").Open().Project
	add(t, p, stored{id: "0101-aa"}, stored{id: "0101-aab"}, stored{id: "0202-cc"})
	for name, want := range map[string]string{
		"0101-aa":          "0101-aa",
		"02":               "0202-cc",
		"ab":               "0101-aab",
		"0101":             `"0101" fits the loops 0101-aab, 0101-aa; give more of the id`,
		"2-c":              "this project has no loop \"2-c\"; `ralph loops` lists them",
		"../loops/0202-cc": "this project has no loop \"../loops/0202-cc\"; `ralph loops` lists them",
	} {
		storetest.Equal(t, name, chosen(p, name), want)
	}
}

func TestAReviewNeverHidesABuild(t *testing.T) {
	const review = loop.PresetReview
	for _, test := range []struct {
		name  string
		loops []stored
		want  string
	}{
		{"both have ended", []stored{{"1", "", true}, {"2", "", true}, {"3", review, true}}, "2"},
		{"both are live", []stored{{"1", "", false}, {"2", review, false}}, "1"},
		{"an older build is live", []stored{{"1", "", false}, {"2", "", true}, {"3", review, true}}, "1"},
		{"there are only reviews", []stored{{"1", review, true}, {"2", review, true}}, "2"},
		{"there is no loop", nil, store.ErrNoLoop.Error()},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := storetest.New(t, "").Open().Project
			add(t, p, test.loops...)
			storetest.Equal(t, "the loop", chosen(p, ""), test.want)
		})
	}
}

func TestLiveLoopsAreRivalsUnlessTheAgentOfOneIsCalling(t *testing.T) {
	project := storetest.New(t, "")
	p := project.Open().Project
	add(t, p, stored{id: "1"}, stored{id: "2"})
	for _, test := range []struct {
		caller, name, want string
		rivals             int
	}{{"", "", "2", 2}, {"1", "", "1", 0}, {"1", "2", "2", 0}, {"of another project", "", "2", 2}} {
		project.Env["RALPH_LOOP_ID"] = test.caller
		l, rivals, err := p.Choose(test.name)
		storetest.Must(t, err)
		if l.ID != test.want || len(rivals) != test.rivals {
			t.Errorf("%+v: got the loop %s with %d rivals", test, l.ID, len(rivals))
		}
	}
}

func TestLoopsStayWithTheirProject(t *testing.T) {
	for _, test := range []struct {
		name, before, after string
		// ids holds the loops of each folder beside the project.
		ids map[string][]string
	}{
		{"a rename", "", "mv project moved", map[string][]string{"moved": {"1"}}},
		{"a rename without git", "rm -rf .git", "mv project moved", map[string][]string{"moved": {"1"}}},
		{"a copy", "", "cp -R project copy", map[string][]string{"project": {"1"}, "copy": {}}},
		{
			"a link and a folder within", "mkdir sub", "ln -s project link",
			map[string][]string{"link": {"1"}, "project/sub": {"1"}},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			project := storetest.New(t, test.before)
			add(t, project.Open().Project, stored{id: "1"})
			project.Sh("cd ..; " + test.after)
			parent := filepath.Dir(project.Dir)
			for name, want := range test.ids {
				project.Dir = filepath.Join(parent, name)
				storetest.Equal(t, "the loops of "+name, project.Open().IDs(), want)
			}
		})
	}
}

func TestANewProjectInTheOldPlaceHasLoopsOfItsOwn(t *testing.T) {
	old := storetest.New(t, "")
	add(t, old.Open().Project, stored{id: "1"})
	old.Sh("cd ..; mv project moved; git init -q project")
	moved := *old
	moved.Dir = filepath.Join(old.Dir, "../moved")
	add(t, moved.Open().Project, stored{id: "2"})
	add(t, old.Open().Project, stored{id: "3"})
	storetest.Equal(t, "the loops that moved", moved.Open().IDs(), []string{"2", "1"})
	storetest.Equal(t, "the loops in the old place", old.Open().IDs(), []string{"3"})
}

func TestALockHasOneHolder(t *testing.T) {
	lock := store.Lock(filepath.Join(t.TempDir(), "lock"))
	release, err := lock.Take(t.Context())
	storetest.Must(t, err)
	storetest.Equal(t, "whether it is held", lock.IsHeld(), true)

	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := lock.Take(impatient); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second taker got %v", err)
	}
	release()
	storetest.Equal(t, "whether it is held after its release", lock.IsHeld(), false)
	storetest.Must(t, lock.Hold(func() error {
		storetest.Equal(t, "whether it is held within Hold", lock.IsHeld(), true)
		return nil
	}))
}

func TestALoopReadsAsInterruptedOnceItsRunnerHasGone(t *testing.T) {
	project := storetest.New(t, "commit first")
	first := project.Start(draft.Request{Workspace: loop.Worktree, Prompt: "One"})
	second := project.Start(draft.Request{Workspace: loop.Worktree, Prompt: "Two"})
	first.Close()
	for id, want := range map[string]loop.End{first.ID: store.RunnerDied(), second.ID: {Status: loop.StatusRunning}} {
		s, err := project.Open().Unshared(id).Status()
		storetest.Must(t, err)
		storetest.Equal(t, "the status of "+s.Contract.Goal.Prompt, s.End, want)
	}
}

func TestAFileThatAKillLeftAmongTheLiveLoopsIsNoLoop(t *testing.T) {
	p := storetest.New(t, "").Open().Project
	add(t, p, stored{id: "1"})
	storetest.Must(t, folder.Folder(p.Dir()).WriteData("live/"+folder.TempPrefix+"2", nil))
	storetest.Equal(t, "how many loops are unsettled", len(p.Unsettled()), 1)
}

func TestALoopThatWasKilledBeforeItsFirstEventHidesNoOther(t *testing.T) {
	p := storetest.New(t, "").Open().Project
	add(t, p, stored{id: "1", ended: true})
	storetest.Must(t, p.MarkLive(p.Unshared("2")))
	storetest.Equal(t, "the latest loop", chosen(p, ""), "1")
}
