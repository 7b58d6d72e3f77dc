//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// console is a command in a pseudo-terminal, and the screen that it draws.
type console struct {
	t   *testing.T
	cmd *exec.Cmd
	tty *os.File

	mu     sync.Mutex
	screen *vt.Emulator
}

func startConsole(t *testing.T, cmd *exec.Cmd) *console {
	t.Helper()
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 30})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), tty.Close() })
	c := &console{t: t, cmd: cmd, tty: tty, screen: vt.NewEmulator(120, 30)}
	go func() { _, _ = tty.ReadFrom(c.screen) }() // the terminal's answers
	go func() { _, _ = tty.WriteTo(c) }()
	return c
}

func (c *console) Write(output []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.screen.Write(output)
}

func (c *console) look() (text string, fullScreen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.screen.String(), c.screen.IsAltScreen()
}

// until types keys, and waits for the screen to show want.
func (c *console) until(keys, want string) {
	c.t.Helper()
	if _, err := c.tty.WriteString(keys); err != nil {
		c.t.Fatal(err)
	}
	c.await(want, func(text string, _ bool) bool { return strings.Contains(text, want) })
}

func (c *console) await(what string, done func(text string, fullScreen bool) bool) {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(c.look()); time.Sleep(20 * time.Millisecond) {
		text, _ := c.look()
		if time.Now().After(deadline) {
			c.t.Fatalf("waited in vain for %q; the screen is\n%s", what, text)
		}
	}
}

func (c *console) leave() {
	c.t.Helper()
	c.until("q", "")
	if err := c.cmd.Wait(); err != nil {
		c.t.Fatal(err)
	}
	c.await("the normal screen", func(_ string, fullScreen bool) bool { return !fullScreen })
}

func TestWatchSteersADetachedLoop(t *testing.T) {
	t.Parallel()
	home, project := t.TempDir(), t.TempDir()
	ralph := func(args ...string) *exec.Cmd {
		cmd := exec.Command("ralph", args...)
		cmd.Dir = project
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TERM=xterm-256color", "GORACE=atexit_sleep_ms=0", coverage(),
		}
		return cmd
	}
	write := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(filepath.Join(project, "prd.json"), `{"userStories": [
		{"id": "A", "title": "First"}, {"id": "B", "title": "Second"}, {"id": "C", "title": "Third"}]}`)
	const agent = `grep -o 'Prefer tabs'; echo "at work on $RALPH_TASK_ID"
		until [ -e "$HOME/$RALPH_TASK_ID" ]; do sleep 0.05; done
		echo done > "$RALPH_TASK_ID"; echo '<promise>DONE</promise>'`
	run := ralph("run", "--detach", "--gate", "true", "--critic", "never", "--no-inhibit-sleep",
		"--agent-command", agent)
	if out, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() { _ = ralph("cancel").Run() })

	c := startConsole(t, ralph("watch"))
	c.until("", "at work on A")
	c.until("p", "Pause requested")
	write(filepath.Join(home, "A"), "")
	c.until("", "● Paused")
	c.until("", "1 of 3 done")
	c.until("sPrefer tabs\r", "The note goes into the next prompt")
	c.until("x", "Set aside B Second?")
	c.until("y", "✗ B Second")
	c.until("r", "at work on C")
	c.until("", "Prefer tabs") // the agent found it in its prompt

	c.leave()
	if status, _ := ralph("status", "--json").Output(); !strings.Contains(string(status), `"state":"running"`) {
		t.Fatalf("after leaving, the status is %s", status)
	}

	c = startConsole(t, ralph("watch"))
	c.until("", "at work on C")
	c.until("c", "Cancel the loop at once?")
	c.until("y", "Stopped")
	c.leave()
}
