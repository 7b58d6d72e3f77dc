//go:build unix

package main

import (
	"strings"
	"testing"
)

func (p mcpProject) console(argv ...string) *console {
	cmd := p.command(argv...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	return startConsole(p.T, cmd)
}

func TestPlanAsksAboutItsGuesses(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	const agent = `currency=$(grep -o '^> In pounds' || echo 'In euros')
		echo "- [ ] Show prices. $currency" >IMPLEMENTATION_PLAN.md
		echo '<assumed>Prices are in euros</assumed>'; echo '<assumed>There is no tax</assumed>'`
	c := p.console("ralph", "plan", "--goal", "Prices", "--agent-command", agent)
	c.until("", "1 of 2: Prices are in euros")
	c.until("In pounds\r", "2 of 2: There is no tax")
	c.until("\r", "")
	p.must(c.cmd.Wait())
	if plan := p.sh("cat IMPLEMENTATION_PLAN.md"); !strings.Contains(plan, "In pounds") {
		t.Errorf("the plan is %s", plan)
	}
}

func TestWatchOpensATaskAndDecidesOnIt(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	p.sh(`printf -- '- [ ] T%s Task\n' 1 2 3 >todo.md; git add .; git commit -qm tasks`)
	const agent = `[ $RALPH_TASK_ID != T2 ] || grep -q '> Blue' || exec echo '<blocked>Which colour?</blocked>'
		[ $RALPH_TASK_ID != T3 ] || until [ -e "$HOME/go" ]; do sleep 0.05; done
		echo "line of $RALPH_TASK_ID" >$RALPH_TASK_ID.txt; echo '<promise>DONE</promise>'`
	p.must(p.command("ralph", "run", "--tasks", "todo.md", "--detach", "--gate", "test -f todo.md", "--critic", "never",
		"--agent-command", agent).Run())
	t.Cleanup(func() { _ = p.command("ralph", "cancel").Run() })

	c := p.console("ralph", "watch", "--all")
	c.until("", "1 question")
	c.until("", "T3 Task")
	c.until("\r", "enter open  pgup")
	c.until("k", "e answer")
	c.until("e", "Which colour?  enter sends")
	c.until("Blue\r", "The task is open again")
	c.until("k\r", "+line of T1")
	c.until("dy", "Dropped T1 Task")
	p.sh(`touch "$HOME/go"`)
	c.until("", "Completed")
	c.until("q", "↑↓ loop")
	c.leave()
	if files := p.sh("echo T*.txt"); strings.TrimSpace(files) != "T2.txt T3.txt" {
		t.Errorf("the project has %s", files)
	}
}
