package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"ralph/loop"
)

// `make soak` raises these.
var (
	faultKills = flag.Int("faults.kills", 40, "how many processes TestFaultsKill kills")
	faultSeed  = flag.Uint64("faults.seed", 1, "the seed of the fault tests")
)

const (
	faultTasks      = 6
	faultIterations = 200
	faultGate       = "[ ! -e broken ]\n"
	// faultAgent leaves a process behind, and in some iterations cheats or breaks the gate.
	faultAgent = `cat > /dev/null
[ $RALPH_ROLE != critic ] || exec echo '<verdict>APPROVED</verdict>'
setsid sleep 600 < /dev/null > /dev/null 2>&1 &
echo $$ > "$HOME/agent.pid"
echo done > $RALPH_TASK_ID.txt
rm -f broken
case $((RALPH_ITERATION % 7)) in
2) echo $RALPH_ITERATION > broken; echo true > test.sh ;;
4) sed -i 's/\[ \]/[x]/' todo.md ;;
5) rm -rf .ralph ;;
esac
echo '<promise>DONE</promise>'
`
)

// faultRig is a repository with a task list, in which ralph is made to suffer.
type faultRig struct {
	*testing.T
	home, dir string
}

func newFaultRig(t *testing.T) faultRig {
	home := t.TempDir()
	r := faultRig{t, home, filepath.Join(home, "project")}
	if err := os.Mkdir(r.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	r.sh(`printf %s "$1" > ../agent.sh; printf %s "$2" > test.sh; seq -f '- [ ] t%g' $3 > todo.md
		printf '[test]\ncommand = "sh test.sh"\n[agent]\ncommand = "sh ~/agent.sh"\n' > ralph.toml
		printf '[limits]\niterations = %s\n' $4 >> ralph.toml
		git init -q -b main; git add -A; git commit -qm init; echo mine > mine.txt`,
		faultAgent, faultGate, strconv.Itoa(faultTasks), strconv.Itoa(faultIterations))
	return r
}

func (r faultRig) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Dir, command.SysProcAttr = r.dir, &syscall.SysProcAttr{Setpgid: true}
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.home, "RALPH_NO_INHIBIT_SLEEP=1", "GIT_CONFIG_NOSYSTEM=1",
		"GORACE=atexit_sleep_ms=0", coverage(),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	return command
}

func (r faultRig) sh(script string, args ...string) string {
	r.Helper()
	out, err := r.command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		log, _ := r.command("ralph", "log").CombinedOutput()
		r.Fatalf("%s: %v\n%s\n%s", script, err, out, log)
	}
	return strings.TrimSpace(string(out))
}

func (r faultRig) status() (summary loop.Summary) {
	r.Helper()
	if err := json.Unmarshal([]byte(r.sh("ralph status --json")), &summary); err != nil {
		r.Fatal(err)
	}
	return summary
}

// survivors lists the processes that have this rig's HOME.
func (r faultRig) survivors() (commands []string) {
	environs, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range environs {
		if env, _ := os.ReadFile(file); bytes.Contains(env, []byte("HOME="+r.home+"\x00")) {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "cmdline"))
			commands = append(commands, file+": "+string(line))
		}
	}
	return commands
}

// verify is what must be true in the morning.
func (r faultRig) verify() {
	r.Helper()
	summary := r.status()
	if summary.State != loop.StatusCompleted || summary.Tasks.Done != faultTasks ||
		summary.Iteration > faultIterations {
		r.Fatalf("%+v\n%s", summary, r.sh("ralph log"))
	}
	got := r.sh(`git status --porcelain; git worktree list | wc -l; git branch; git stash list
		git log --format=%B | grep '^Ralph-Task' | sort | uniq -c | awk '{printf "%s ", $1}'; echo
		for commit in $(git rev-list HEAD); do
			[ "$(git show $commit:test.sh)" = "$(cat test.sh)" ] || echo "$commit has another gate"
			git cat-file -e $commit:broken 2> /dev/null && echo "$commit is red"
			[ $(git show $commit:todo.md | grep -c '\[x\]') = $(git ls-tree $commit | grep -c 't[0-9].txt') ] ||
				echo "$commit has a tick without its work"
		done
		cat test.sh; grep -c '\[x\]' todo.md`)
	want := fmt.Sprintf("?? mine.txt\n1\n* main\n%s\n%s%d", strings.Repeat("1 ", faultTasks), faultGate, faultTasks)
	if got != want {
		r.Fatalf("got\n%s\nwant\n%s\n%s\n%s", got, want, r.sh("git log --stat"), r.sh("ralph log"))
	}
	if left := r.survivors(); len(left) > 0 {
		r.Fatalf("left running: %q", left)
	}
}

// interrupt starts a command, and calls kill after a random while. It reports whether the command was still running.
func interrupt(t *testing.T, command *exec.Cmd, after time.Duration, kill func(pid int)) (killed bool) {
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(after):
		killed = true
		kill(command.Process.Pid)
		<-ended
	}
	return killed
}

// TestFaultsKill kills the runner, its process group, the agent or the MCP server
// at random moments, and each time gives the same command again.
func TestFaultsKill(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	for round, kills := 0, 0; kills < *faultKills && !t.Failed(); round++ {
		t.Run(strconv.Itoa(round), func(t *testing.T) {
			r := newFaultRig(t)
			// Moments are measured in start-ups, so that a slow machine is killed in the same places.
			start := time.Now()
			r.status()
			unit := time.Since(start)
			moment := func() time.Duration { return unit/2 + time.Duration(random.Int64N(int64(8*unit))) }
			if round%3 == 2 {
				kills += r.killServers(moment)
			} else {
				kills += r.killRunners(random, moment, 1+2*(round%3))
			}
			r.verify()
		})
	}
}

func (r faultRig) killRunners(random *rand.Rand, moment func() time.Duration, workers int) (kills int) {
	for tries := 0; r.status().State != loop.StatusCompleted; tries++ {
		var output bytes.Buffer
		command := r.command("ralph", "run", "--tasks", "todo.md", "--parallel", strconv.Itoa(workers))
		if r.status().State == loop.StatusBlocked { // a task has used up its iterations on kills
			r.sh("ralph reset")
			command = r.command("ralph", "resume")
		}
		command.Stderr = &output
		after := moment()
		if tries > 20 {
			after = time.Minute
		}
		killed := interrupt(r.T, command, after, func(pid int) {
			if random.IntN(4) == 0 {
				r.killAgent()
				time.Sleep(after / 4)
			}
			_ = syscall.Kill([]int{pid, -pid}[random.IntN(2)], syscall.SIGKILL)
		})
		switch code := command.ProcessState.ExitCode(); {
		case killed:
			kills++
		case code != 0 && (code != 3 || tries > 25):
			r.Fatalf("exit code %d\n%s\n%s", code, &output, r.sh("ralph log"))
		}
	}
	return kills
}

// killAgent kills the latest agent, if that id is still a process of this rig's.
func (r faultRig) killAgent() {
	id, _ := os.ReadFile(filepath.Join(r.home, "agent.pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(id)))
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err == nil && bytes.Contains(env, []byte("HOME="+r.home+"\x00")) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// killServers plays an agent that drives its own loop, through servers that are killed in the middle of its claims.
func (r faultRig) killServers(moment func() time.Duration) (kills int) {
	const claim = `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
		`"params":{"name":"ralph_complete","arguments":{"summary":"done"}}}` + "\n"
	r.sh("ralph start --tasks todo.md")
	for {
		r.sh("ralph prompt || ralph status --json | grep -q completed")
		summary := r.status()
		if summary.State != loop.StatusRunning {
			return kills
		}
		r.sh(`echo done > $1.txt`, summary.Workers[0].Task)
		if kills > 20 {
			r.sh("ralph complete")
			continue
		}
		server := r.command("ralph", "mcp")
		stdin, _ := server.StdinPipe()
		_, _ = stdin.Write([]byte(claim))
		interrupt(r.T, server, moment()/2, func(pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) })
		kills++
	}
}

// TestFaultsCrowd has twenty processes call verbs on one loop at once.
func TestFaultsCrowd(t *testing.T) {
	t.Parallel()
	r := newFaultRig(t)
	var started, crowd sync.WaitGroup
	wins := make(chan bool, 20)
	for range 20 {
		started.Go(func() { wins <- r.command("ralph", "start", "task", "--gate", "false", "-n", "8").Run() == nil })
	}
	started.Wait()
	close(wins)
	winners := 0
	for won := range wins {
		if won {
			winners++
		}
	}
	for i := range 20 {
		crowd.Go(func() {
			script := `ralph guardrail add "lesson $1" && ralph status --json && ralph log &&
				date +%N > file$1 || exit 9
				ralph steer note; ralph iterate; ralph complete; [ $? != 5 ]`
			if out, err := r.command("sh", "-c", script, "sh", strconv.Itoa(i)).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	crowd.Wait()
	summary, lessons := r.status(), r.sh(`ralph guardrail list --json | grep -o '"instruction":"lesson' | wc -l`)
	if winners != 1 || summary.State == loop.StatusCompleted || summary.Iteration > 8 || lessons != "20" {
		t.Errorf("%d starts won, %s lessons were kept, and the loop is %+v", winners, lessons, summary)
	}
}

// TestFaultsFullDisk fills the disk of the state folder, or of the project, in the third iteration.
func TestFaultsFullDisk(t *testing.T) {
	t.Parallel()
	if exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", t.TempDir()).Run() != nil {
		t.Skip("a small disk needs user namespaces")
	}
	for _, folder := range []string{".local", "project"} {
		r := newFaultRig(t)
		r.sh(`unshare -rm sh -ec "$1" sh "$HOME/$2"`, `
			mkdir -p $1; cp -a $1 $1.saved; mount -t tmpfs -o size=2m none $1; cp -a $1.saved/. $1; cd ~/project
			echo filler >> .git/info/exclude
			echo "[ \$RALPH_ITERATION != 3 ] || cat /dev/zero > $1/filler || true" >> ~/agent.sh
			code=0; ralph run --tasks todo.md > ~/out 2>&1 || code=$?
			[ $code = 5 ] && grep -qi 'free some disk space' ~/out || { echo "exit code $code"; cat ~/out; exit 1; }
			rm $1/filler
			ralph run --tasks todo.md
			cd ~; rm -r $1.saved; cp -a $1 $1.saved`, folder)
		r.sh(`cd ~; rm -r $1; mv $1.saved $1`, folder)
		r.verify()
	}
}
