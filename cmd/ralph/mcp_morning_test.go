//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"ralph/loop"
)

// morningAgent asks about T3 and T8, and does T5 wrongly, until the user has said something about them.
const morningAgent = `id=$RALPH_TASK_ID
[ $RALPH_ROLE != critic ] || exec echo '<verdict>APPROVED</verdict>'
told=$(grep -A14 'What the user has said' | grep '^> ' | tail -1)
case $id:$told in
T3:|T8:) exec echo "<blocked>What about $id?</blocked>";;
T5:) told=wrong;;
T9:) seq 3000 >long.txt;;
esac
echo "$told" >$id.txt
echo '<promise>DONE</promise>'
`

// answers is a person who gives the answers that a test has lined up, and remembers the questions.
type answers struct {
	mu    sync.Mutex
	next  []bool
	asked []string
}

func (a *answers) answer(question string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked = append(a.asked, question)
	yes := len(a.next) > 0 && a.next[0]
	a.next = a.next[min(1, len(a.next)):]
	return yes
}

// give lines up an answer for the one question that do must put, and checks its words.
func (a *answers) give(t *testing.T, yes bool, about string, do func()) {
	t.Helper()
	a.next, a.asked = []bool{yes}, nil
	do()
	if len(a.asked) != 1 || !strings.Contains(a.asked[0], about) {
		t.Fatalf("the person was asked %q, want one question about %q", a.asked, about)
	}
}

func TestAMorningFromAChat(t *testing.T) {
	t.Parallel()
	for _, era := range []string{mcpLegacy, mcpModern} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			p := newMCPProject(t)
			p.env = append(p.env, "CONTAINERS="+filepath.Join(p.dir, "../engine"), "RALPH_NETWORK=none")
			morningFromAChat(t, p, era)
		})
	}
}

// morningFromAChat decides on a sandboxed night of twelve tasks through the tools alone.
func morningFromAChat(t *testing.T, p mcpProject, era string) {
	t.Helper()
	person := &answers{}
	p.person = person.answer
	p.write("agent.sh", morningAgent)
	p.write("ralph.toml", "[test]\ncommand = 'test -f todo.md'\n[agent]\ncommand = 'sh agent.sh'\n")
	p.sh(`for i in $(seq 12); do echo "- [ ] T$i Task $i"; done >todo.md; git add . && git commit -qm tasks`)
	c := p.connect(era)
	c.call("start", `{"mode":"background","tasks":"todo.md","max_iterations":12}`)
	night := c.ended()
	if len(night.Questions) != 2 || night.Merged || night.Tasks.Done != 10 {
		t.Fatalf("the night ended with %+v", night)
	}
	if loops := c.call("loops", `{}`).Loops; len(loops) != 1 || loops[0].ID != night.ID {
		t.Errorf("the loops are %+v", loops)
	}
	if all := c.call("diff", `{}`); len(all.Files) != 11 || all.Work[0].ID != "T3" || all.Work[1].ID != "T8" {
		t.Errorf("the night's changes are %+v", all)
	}
	if wrong := c.call("diff", `{"task":"T5","path":"T5.txt"}`); !strings.HasSuffix(wrong.Diff, "\n+wrong\n") {
		t.Errorf("the diff of T5 is %q", wrong.Diff)
	}
	paged := c.pagesOf("long.txt")
	whole := p.sh("ralph diff T9 | sed -n '/long.txt/,$p'")
	if strings.TrimSpace(paged) != strings.TrimSpace(whole) {
		t.Errorf("the pages have %d bytes, and the diff %d", len(paged), len(whole))
	}

	c.call("task", `{"id":"T3","action":"answer","text":"three"}`)
	c.call("task", `{"id":"T8","action":"answer","text":"eight"}`)
	c.call("task", `{"id":"T5","action":"redo","text":"five"}`)
	if dropped := c.call("task", `{"id":"T7","action":"drop"}`); !strings.Contains(dropped.Outcome, "1 gate green") {
		t.Errorf("drop says %q", dropped.Outcome)
	}
	// The night has used up its iterations, and only the person can give it more.
	c.call("resume", `{}`)
	if c.ended().State != loop.StatusLimit {
		t.Fatal("the loop went on beyond its limit")
	}
	person.give(t, false, "--max-iterations 24", func() { c.refuses("resume", `{}`, "declined") })
	person.give(t, true, "--max-iterations 24", func() { c.call("resume", `{}`) })
	if done := c.ended(); done.State != loop.StatusCompleted || !strings.Contains(done.Next, done.Branch) {
		t.Fatalf("the loop ended with %+v", done)
	}

	person.give(t, false, "into main", func() { c.refuses("finish", `{"action":"merge"}`, "declined") })
	p.sh("test ! -f T1.txt")
	person.give(t, true, "into main", func() { c.call("finish", `{"action":"merge"}`) })
	got := p.sh(`cat T3.txt T8.txt T5.txt; grep -c '\[x\]' todo.md; grep '\[~\]' todo.md
		ls T*.txt | wc -l; git status --porcelain`)
	if want := "> three\n> eight\n> five\n11\n- [~] T7 Task 7\n11"; strings.TrimSpace(got) != want {
		t.Errorf("the checkout has\n%s\nwant\n%s", got, want)
	}
	person.give(t, true, night.Branch, func() { c.call("finish", `{"action":"discard"}`) })
	if refs := p.sh("git for-each-ref --format='%(refname)'"); strings.TrimSpace(refs) != "refs/heads/main" {
		t.Errorf("these refs are left: %s", refs)
	}
}

// pagesOf returns the diff of a path, page by page.
func (c mcpClient) pagesOf(path string) string {
	var whole strings.Builder
	for page := (mcpResult{More: true, Cursor: "0"}); page.More; {
		page = c.call("diff", fmt.Sprintf(`{"path":%q,"cursor":%s}`, path, page.Cursor))
		whole.WriteString(page.Diff)
	}
	return whole.String()
}

func TestAnAgentCannotAcceptItsOwnWork(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	p.sh("echo 42 >answer.txt; git add .; git commit -qm green")
	alone := p.connect(mcpLegacy)
	alone.call("start", `{"prompt":"Write the notes"}`)
	p.write("notes.txt", "notes")
	alone.call("complete", `{}`)
	alone.refuses("task", `{"action":"accept"}`, "only a person can accept your own work")

	person := &answers{}
	p.person = person.answer
	c := p.connect(mcpLegacy)
	person.give(t, false, "Write the notes", func() { c.refuses("task", `{"action":"accept"}`, "declined") })
	person.give(t, true, "Write the notes", func() {
		if r := c.call("task", `{"action":"accept"}`); r.State != loop.StatusCompleted {
			t.Errorf("the loop is %s", r.State)
		}
	})
}

func TestStatusShowsWhatIsGoingOn(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	p.write("ralph.toml", "[test]\ncommand = 'sh check.sh'\n[agent]\ncommand = 'echo reading the code; sleep 600'\n")
	c := p.connect(mcpLegacy)
	c.call("start", `{"mode":"background","sandbox":false,"prompt":"Find the answer"}`)
	defer c.ended()
	defer c.call("cancel", `{}`)
	p.eventually("the agent's output and the red gate's", func() bool {
		r := c.call("status", `{}`)
		return slices.Contains(r.Activity, "reading the code") && len(r.RedGates) == 1 &&
			strings.Contains(r.RedGates[0].Output, "the answer is not 42")
	})
}
