//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// sceneWords are the shell functions in which the user and the agent act. None of them writes through a link.
const sceneWords = `make_way() {
	case $1 in */*)
		[ -d "${1%/*}" ] && [ ! -L "${1%/*}" ] || { rm -f "${1%/*}"; mkdir "${1%/*}"; }
	esac
	rm -rf "$1"
}
plain() { [ -f "$1" ] && [ ! -L "$1" ]; }
put() { make_way "$1"; echo "$2" > "$1"; }
add_line() { if plain "$1"; then echo "$2" >> "$1"; else put "$1" "$2"; fi; }
link() { make_way "$1"; ln -s "$2" "$1"; }
mode() { if plain "$1"; then chmod "$2" "$1"; fi; }
move() { if plain "$1"; then mv "$1" moving; make_way "$2"; mv moving "$2"; fi; }
try() { "$@" > /dev/null 2>&1 || true; }
note() { cp -a . "$WORK/$1"; git ls-files -svz > "$WORK/$1.index"; }
await() { until [ -e "$WORK/$1" ] || [ -e "$WORK/ended" ]; do sleep 0.01; done; }
`

// sceneHistory makes two commits, so that an agent has one to reset away.
const sceneHistory = `git init -q -b main --template=
printf '*.local\ndata/\n' > .gitignore
for name in alpha beta 'two words' dir/x dir/y sub/z run.sh; do put "$name" "committed $name"; done
chmod 755 run.sh
link pointer alpha
git add -A
git commit -qm first
add_line beta 'committed later'
git commit -qam second
`

func isIgnored(path string) bool {
	return strings.HasSuffix(path, ".local") || strings.HasPrefix(path, "data/")
}

// place is the flag that chooses a kind of workspace.
type place string

const (
	inPlace    place = "--in-place"
	inWorktree place = "--worktree"
	inParallel place = "--parallel 2"
)

// ending is the state in which a scene's last task leaves the loop.
type ending string

const (
	endLands    ending = "completed"
	endSetAside ending = "blocked"
	endLimit    ending = "limit"
	endCancel   ending = "stopped"
)

// scene is a user's uncommitted state, and a loop that runs on top of it.
type scene struct {
	place  place
	ending ending
	user   []string
	// late is a file that the user saves while a loop in a worktree runs.
	late string
	// tasks are one or two. One that is not the last claims good work.
	tasks []sceneTask
}

type sceneTask struct {
	id    string
	edits []string
}

func (t sceneTask) commits() bool {
	return slices.ContainsFunc(t.edits, func(edit string) bool { return strings.Contains(edit, "git commit") })
}

// dice chooses the parts of a scene. Every text that it gives is different, so each can be searched for.
type dice struct {
	*rand.Rand
	texts int
}

func oneOf[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) text(author string) string {
	d.texts++
	return fmt.Sprintf("'%s %d'", author, d.texts)
}

func (d *dice) tracked() string {
	return oneOf(d, "alpha", "beta", "two words", "dir/x", "dir/y", "sub/z", "run.sh", "pointer")
}

func (d *dice) untracked() string { return oneOf(d, "gamma", "naïve", "dir/new", "extra/new") }

func (d *dice) ignored() string {
	return oneOf(d, "keys.local", "dir/y.local", "data/rows", "data/sums")
}

// misfit is a file where a folder was, or a file in a folder where a file was.
func (d *dice) misfit() string { return oneOf(d, "dir", "sub", "extra", "alpha/inner", "gamma/inner") }

func (d *dice) anyPath() string {
	return oneOf(d, d.tracked(), d.tracked(), d.untracked(), d.ignored(), d.misfit())
}

func (d *dice) userStep() string {
	tracked, text := d.tracked(), d.text("user")
	visible := oneOf(d, tracked, d.untracked())
	return oneOf(d,
		fmt.Sprintf("add_line %q %s", tracked, text),
		fmt.Sprintf("add_line %[1]q %s; try git add %[1]q", visible, text),
		fmt.Sprintf("add_line %[1]q %s; try git add %[1]q; add_line %[1]q %[3]s", visible, text, d.text("user")),
		fmt.Sprintf("put %q %s", d.untracked(), text),
		fmt.Sprintf("put %q %s", d.ignored(), text),
		fmt.Sprintf("put %q %s", d.ignored(), text),
		fmt.Sprintf("put %q %s", d.misfit(), text),
		fmt.Sprintf("add_line %[1]q %s; try git update-index --skip-worktree %[1]q", tracked, text),
		fmt.Sprintf("mode %q %s", d.anyPath(), oneOf(d, "755", "600", "640")),
		fmt.Sprintf("link %q %s", oneOf(d, visible, d.ignored()), oneOf(d, "beta", "nowhere")),
		fmt.Sprintf("try %s %q", oneOf(d, "rm", "git rm", "git rm --cached"), tracked),
	)
}

func (d *dice) agentStep() string {
	path, text := d.anyPath(), d.text("agent")
	return oneOf(d,
		fmt.Sprintf("add_line %q %s", path, text),
		fmt.Sprintf("add_line %q %s", path, text),
		fmt.Sprintf("put %q %s", path, text),
		fmt.Sprintf("try rm -rf %q", oneOf(d, path, path, "data")),
		fmt.Sprintf("mode %q %s", path, oneOf(d, "755", "644")),
		fmt.Sprintf("link %q %s", path, oneOf(d, "run.sh", "elsewhere")),
		fmt.Sprintf("move %q %q", path, d.anyPath()),
		oneOf(d, "try git add -A", "try git commit -m work", "try git add -A; try git commit -m work"),
		oneOf(d, "try git stash", "try git stash -u", "try git stash drop", "try git stash clear"),
		oneOf(d, "try git clean -fd", "try git clean -fdx", "try git checkout -- ."),
		oneOf(d, "try git reset", "try git reset --hard", "try git reset --hard HEAD~1"),
	)
}

func (d *dice) steps(most int, step func() string) []string {
	steps := make([]string, 1+d.IntN(most))
	for i := range steps {
		steps[i] = step()
	}
	return steps
}

func newScene(seed uint64, number int) scene {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, uint64(number)))}
	s := scene{
		place:  oneOf(d, inPlace, inPlace, inWorktree, inParallel),
		ending: oneOf(d, endLands, endLands, endSetAside, endSetAside, endLimit, endCancel),
	}
	for range d.IntN(3) {
		s.user = append(s.user, fmt.Sprintf("add_line %q %s; git stash -q", d.tracked(), d.text("stashed")))
	}
	s.user = append(s.user, d.steps(8, d.userStep)...)
	if s.place != inPlace && d.IntN(3) == 0 {
		s.late = d.anyPath()
	}
	s.tasks = []sceneTask{{id: "T1", edits: d.steps(5, d.agentStep)}}
	if s.place == inParallel || d.IntN(3) == 0 {
		s.tasks = append(s.tasks, sceneTask{id: "T2", edits: d.steps(5, d.agentStep)})
	}
	return s
}

// script plays the scene in $WORK/p. It notes the user's tree as "user", and each task's as "ID.before" and "ID.after".
func (s scene) script() string {
	lines := []string{
		`cat > "$WORK/words.sh" <<'END'`, sceneWords + "END",
		`cat > "$WORK/agent.sh" <<'END'`, s.agent(), "END",
		`. "$WORK/words.sh"`,
	}
	for _, task := range s.tasks {
		lines = append(lines, fmt.Sprintf("echo '- [ ] %s Work' >> todo.md", task.id))
	}
	lines = append(lines, sceneHistory)
	lines = append(lines, s.user...)
	lines = append(lines, "note user", "", s.run())
	return strings.Join(lines, "\n")
}

func (s scene) run() string {
	const command = `ralph run --tasks todo.md --gate 'test ! -e broken' --agent-command 'sh "$WORK/agent.sh"' `
	run := command + string(s.place)
	if s.ending == endLimit {
		run += fmt.Sprint(" -n ", len(s.tasks))
	}
	lines := []string{fmt.Sprintf(`{ %s > "$WORK/output" 2>&1 || true; touch "$WORK/ended"; } &`, run)}
	if s.ending == endCancel {
		lines = append(lines, "await waiting", "try ralph cancel")
	}
	return strings.Join(append(lines, "wait"), "\n")
}

// agent makes a task's edits on its first call. Every call leaves the file ID.done.
func (s scene) agent() string {
	lines := []string{
		`[ "$RALPH_ROLE" != critic ] || exec echo '<verdict>APPROVED</verdict>'`,
		`. "$WORK/words.sh"`,
		`task=$RALPH_TASK_ID`,
		`if [ ! -e "$WORK/$task.before" ]; then`,
		`	note "$task.before"`,
		`	case $task in`,
	}
	for _, task := range s.tasks {
		lines = append(lines, "\t"+task.id+")")
		for _, edit := range task.edits {
			lines = append(lines, "\t\t"+edit)
		}
		lines = append(lines, "\t\t;;")
	}
	lines = append(lines, "\tesac", `	echo "work of $task" > "$task.done"`, `	note "$task.after"`)
	if s.late != "" {
		const save = `	[ $task != T1 ] || for tree in p user; do (cd "$WORK/$tree"; put %q 'saved late'); done`
		lines = append(lines, fmt.Sprintf(save, s.late))
	}
	lines = append(lines, `	touch "$WORK/$task.ready"`, "fi", "await T1.ready")
	last := "[ $task != " + s.tasks[len(s.tasks)-1].id + " ] || "
	switch s.ending {
	case endSetAside:
		lines = append(lines, last+"touch broken")
	case endLimit:
		lines = append(lines, last+"exit 0")
	case endCancel:
		lines = append(lines, last+`{ touch "$WORK/waiting"; await ended; }`)
	}
	return strings.Join(append(lines, "echo '<promise>DONE</promise>'"), "\n")
}

// standalone is the script with all that it needs to run outside the test, given a ralph on the PATH.
func (s scene) standalone() string {
	const prelude = `#!/bin/sh -e
WORK=$(mktemp -d)
export WORK HOME="$WORK/home" RALPH_STATE_DIR="$WORK/state" RALPH_NO_INHIBIT_SLEEP=1 GIT_CONFIG_NOSYSTEM=1
export DOCKER_HOST="unix://$WORK/no-engine.sock"
unset XDG_CONFIG_HOME
mkdir "$HOME" "$WORK/p"
cd "$WORK/p"
git config --global user.name test
git config --global user.email test@example.invalid
`
	const ending = `
ralph report
echo "The project is in $WORK/p, and $WORK/user is how the user had it."
`
	return prelude + s.script() + ending
}
