package draft_test

import (
	"cmp"
	"maps"
	"testing"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/store/storetest"
)

const (
	withList     = "printf -- '- [ ] One\n- [ ] Two\n' > tasks.md; commit first"
	withWorkers  = withList + "; printf '[parallel]\nworkers = 2\n' > ralph.toml"
	withScmTasks = withList + "; printf '[scm]\ntasks = [\"commit\"]\n' > ralph.toml"
)

type env = map[string]string

func draftOf(t *testing.T, script string, settings env, request draft.Request) (draft.Draft, error) {
	p := storetest.New(t, cmp.Or(script, withList))
	maps.Copy(p.Env, settings)
	return p.Draft(request)
}

func TestTheRequestAndTheProjectChooseTheWorkspace(t *testing.T) {
	type choice struct {
		Kind           loop.WorkspaceKind
		Workers        int
		LeavesCheckout bool
	}
	inPlace, background := choice{Kind: loop.InPlace, Workers: 1}, draft.Request{Background: true}
	for _, test := range []struct {
		name, script string
		request      draft.Request
		want         choice
	}{
		{name: "in the foreground", want: inPlace},
		{name: "asked for a worktree", request: draft.Request{Workspace: loop.Worktree},
			want: choice{loop.Worktree, 1, true}},
		{name: "in the background", request: background, want: choice{loop.Worktree, 1, false}},
		{name: "in the background but asked to stay", request: draft.Request{Background: true, Workspace: loop.InPlace},
			want: inPlace},
		{name: "in the background without git", script: "rm -rf .git", request: background, want: inPlace},
		{name: "in the background with scm tasks", script: withScmTasks, request: background, want: inPlace},
		{name: "with workers", script: withWorkers, request: draft.Request{List: "tasks.md"},
			want: choice{loop.Worktree, 2, false}},
		{name: "with workers and a prompt", script: withWorkers, want: inPlace},
		{name: "with workers but asked to stay", script: withWorkers,
			request: draft.Request{List: "tasks.md", Workspace: loop.InPlace}, want: inPlace},
		{name: "in a sandbox", request: draft.Request{Sandboxed: true, Background: true},
			want: choice{Kind: loop.Container, Workers: 1}},
	} {
		t.Run(test.name, func(t *testing.T) {
			d, err := draftOf(t, test.script, nil, test.request)
			storetest.Must(t, err)
			c := d.Contract
			storetest.Equal(t, "the choice", choice{c.Workspace, c.Workers(), d.LeavesCheckout}, test.want)
		})
	}
}

func TestAWorkspaceThatCannotBeHadIsRefusedWithTheReason(t *testing.T) {
	worktree := draft.Request{Workspace: loop.Worktree}
	for _, test := range []struct {
		script  string
		env     env
		request draft.Request
		want    string
	}{
		{script: "rm -rf .git", request: worktree, want: "the project is no git repository; leave out --worktree"},
		{script: "true", request: worktree, want: "the repository has no commit yet"},
		{env: env{"RALPH_NO_COMMIT": "true"}, request: worktree, want: "it makes no commits"},
		{request: draft.Request{Workspace: loop.Worktree, Driver: loop.DriverHook},
			want: "its agent is already at work there"},
		{request: draft.Request{Workspace: loop.Worktree, Preset: loop.PresetPlan}, want: "it writes a document there"},
		{request: draft.Request{Workspace: loop.InPlace, Sandboxed: true},
			want: "a sandboxed loop works in its container"},
		{env: env{"RALPH_PARALLEL": "2"}, request: draft.Request{Workspace: loop.InPlace, List: "tasks.md"},
			want: "leave out --in-place"},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, err := draftOf(t, test.script, test.env, test.request)
			storetest.Says(t, err, test.want)
		})
	}
}
