//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const clearLine, down = "\x15", "\x1b[B"

// startWizard runs `ralph init` in a terminal, in a project with one file and on a machine with no agent.
func startWizard(t *testing.T, name, text string) (c *console, project string) {
	project = t.TempDir()
	if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("ralph", "init")
	cmd.Dir = project
	cmd.Env = []string{"HOME=" + t.TempDir(), "TERM=xterm-256color", "GORACE=atexit_sleep_ms=0", coverage()}
	return startConsole(t, cmd), project
}

func settingsAfter(c *console, project string) string {
	c.t.Helper()
	data, err := []byte(nil), c.cmd.Wait()
	if err == nil {
		data, err = os.ReadFile(filepath.Join(project, "ralph.toml"))
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return string(data)
}

func TestWizardWritesItsAnswers(t *testing.T) {
	t.Parallel()
	c, project := startWizard(t, "Makefile", "test:\n\ttrue\n")
	c.until("", "> Whichever is installed")
	c.until(down, "> Claude Code (not installed)")
	c.until("\r", "┃ Most iterations")
	c.until("many\r", "must be a whole number")
	c.until(clearLine+"7\r", "┃ Most time")
	c.until("\r", "┃ Most cost")
	c.until("2.5\r", "> make test")
	c.until("\r", "┃ Hint for the agent when gate 1 fails")
	c.until(`Say "why"`+"\r", "┃ Where does the failure go")
	c.until(down, "> Before the task")
	c.until("\r", "┃ Gate 2")
	c.until("\r", "Commit each accepted task?")
	c.until("y", "Push after each commit?")
	c.until("y", "Created ralph.toml")
	settings := settingsAfter(c, project)
	for _, want := range []string{
		"[agent]\nbackend = \"claude\"\n", "[limits]\niterations = 7\ncostUsd = 2.5\n", "[scm]\npush = true\n",
		"[[gate]]\ncommand = \"make test\"\nhint = \"Say \\\"why\\\"\"\nfailAction = \"PREPEND\"\n",
	} {
		if !strings.Contains(settings, want) {
			t.Errorf("ralph.toml lacks\n%s\nIt is\n%s", want, settings)
		}
	}
}

func TestWizardShowsSettingsAndChangesOnlyWhatIsAsked(t *testing.T) {
	t.Parallel()
	const before = "# Ours.\r\n[agent]\r\ncommand = './agent'\r\n" +
		"[limits]\r\ntime = 3600 # a lunch\r\niterations = 5 # few\r\n" +
		"[[gate]]\r\ncommand = '''\r\nmake\r\nmake test'''\r\nfailAction = 'APPEND'\r\n"
	c, project := startWizard(t, "ralph.toml", before)
	c.until("", "Change these settings?")
	c.until("", "time = 3600 # a lunch")
	c.until("y", "> Another command")
	c.until("\r", "┃ Agent command")
	c.until("\r", "┃ Most iterations")
	c.until(clearLine+"9\r", "┃ Most time")
	for _, next := range []string{
		"Most cost", "Gate 1", "Hint for", "Where does", "Gate 2", "Commit each", "Push after",
	} {
		c.until("\r", "┃ "+next)
	}
	c.until("\r", "Updated ralph.toml")
	if got, want := settingsAfter(c, project), strings.Replace(before, "= 5", "= 9", 1); got != want {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func TestLeavingTheWizardWritesNothing(t *testing.T) {
	t.Parallel()
	c, project := startWizard(t, "README", "")
	c.until("", "Which agent")
	c.until("\x03", "Nothing was changed.")
	_ = c.cmd.Wait()
	if files, _ := os.ReadDir(project); len(files) != 1 || c.cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("%v; files: %v", c.cmd.ProcessState, files)
	}
}
