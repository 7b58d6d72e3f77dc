package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop/config"
)

func projectWith(t *testing.T, name, text string) (options InitOptions, path string) {
	t.Setenv("PATH", "")
	root := t.TempDir()
	path = filepath.Join(root, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return InitOptions{Root: root}, path
}

func TestIgnoreRulesAreAddedOnceInTheFilesOwnStyle(t *testing.T) {
	const rules = "# ralph\n/ralph.local.toml\n/.ralph/runs/\n/.ralph-pause\n/.ralph-done\n" +
		"/.ralph/settings.local.json\n/REVIEW.md\n"
	for before, added := range map[string]string{
		"":        rules,
		"bin":     "\n\n" + rules,
		"bin\r\n": strings.ReplaceAll("\n"+rules, "\n", "\r\n"),
		"\ufeff!ralph.local.toml\r\n.ralph/runs\r\n/.ralph-pause \r\n.ralph-done\r\n" +
			"REVIEW.md\r\n.ralph/settings.local.json": "",
	} {
		options, path := projectWith(t, ".gitignore", before)
		for range 2 {
			_, err := Init(options)
			if after, _ := os.ReadFile(path); err != nil || string(after) != before+added {
				t.Errorf("%q became %q (%v)", before, after, err)
			}
		}
	}
}

func TestAnEditDuringTheWizardIsNotLost(t *testing.T) {
	options, path := projectWith(t, config.ProjectFile, "")
	options.Ask = func(settings config.Document, _ bool) (config.Document, error) {
		if err := os.WriteFile(path, []byte("# typed meanwhile"), 0o644); err != nil {
			t.Fatal(err)
		}
		return settings.With(config.KeyTime, "1h")
	}
	_, err := Init(options)
	if after, _ := os.ReadFile(path); err == nil || string(after) != "# typed meanwhile" {
		t.Errorf("error %v, file %q", err, after)
	}
}

func TestAnswersThatChooseAnotherAgentDropItsModel(t *testing.T) {
	const text = "[agent]\nbackend = 'claude'\nmodel = 'sonnet'\n[scm]\npush = true\n"
	settings, err := config.ParseDocument(".", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	a := newAnswers(settings)
	a.backend, a.command, a.commit = "command", " ./agent ", false
	edited, err := a.apply()
	if got := string(edited.Bytes()); err != nil || got != "[agent]\ncommand = \"./agent\"\n[scm]\ncommit = false\n" {
		t.Errorf("error %v, settings:\n%s", err, got)
	}
}
