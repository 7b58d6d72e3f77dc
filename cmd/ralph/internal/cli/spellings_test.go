package cli

import (
	"strings"
	"testing"

	"ralph/loop/spelling"
)

func translate(line string) (spelling.Line, error) {
	return spelling.Translate(strings.Fields(line), grammar{newRoot()})
}

func TestOtherRunnersLinesAreTranslated(t *testing.T) {
	for theirs, ours := range map[string]string{
		"--provider codex --reasoning high":    "run --provider codex --effort=high",
		"-C app 5 --model 5x":                  "run -n 5 -C app --model 5x",
		"build 7":                              "build -n 7",
		"run --prompt-file=a.txt -V":           "run --file=a.txt --verbose",
		"-p hello --maximum-iterations 3":      "run -p hello --max-iterations=3",
		"run --stream-agent-output x":          "run --no-stream=false x",
		"run --no-stream-agent-output=false x": "run --no-stream=false x",
		"-C app single -v":                     "run --once -C app --verbose",
		"batch-init --tasks-file t.json":       "start --tasks=t.json",
		"disable too slow":                     "cancel too slow",
		"tasks list --json":                    "tasks --json",
		"fix -y -ehigh -q":                     "build --effort=high --no-stream",
		"--provider codex status --json":       "status --json",
		"reset --config=ralph.toml -C app":     "reset -C app",
		"init -p -y":                           "init --prompts -y",
	} {
		if line, err := translate(theirs); err != nil || strings.Join(line.Args, " ") != ours {
			t.Errorf("%s became %q (%v), want %s", theirs, line.Args, err, ours)
		}
	}
}

func TestRalphsOwnLinesStayAsTheyAre(t *testing.T) {
	for _, own := range []string{
		"", "-v", "--help", "--json", "-C app", "run -p --yolo", "run -p 5", "run fix 5", "run -- --yolo -V",
		"run --agent-arg -v x", "run -m gpt-5 x", "run -n 5 single", "steer single", "rollback 5", "--loop 5 status",
		"sandbox -- ls -q", "sandbox clean --force", "help run", "__complete run -", "tasks show.md", "unknown -q",
	} {
		if line, err := translate(own); err != nil || strings.Join(line.Args, " ") != own {
			t.Errorf("%q became %q (%v)", own, line.Args, err)
		}
	}
}

func TestAnAmbiguousSpellingIsAnsweredWithRalphs(t *testing.T) {
	for theirs, advice := range map[string]string{
		"run -p x -m 5": "`-n 5`", "run -m5 x": "`-n 5`", "0": "`-n 0`", "run 5 -n 3": "given twice",
		"run -v x": "`--verbose`", "init --config": "ralph.toml", "run -Vp x": "by itself",
	} {
		if _, err := translate(theirs); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: the error is %v, want one with %s", theirs, err, advice)
		}
	}
}

// TestEverySpellingInTheTableIsAnswered also finds one that a new command or flag of ralph's has come to hide.
func TestEverySpellingInTheTableIsAnswered(t *testing.T) {
	check := func(s spelling.Spelling, typed string) {
		line, err := translate(typed)
		if s.Advice != "" {
			if err == nil || !strings.HasSuffix(err.Error(), s.Advice) {
				t.Errorf("%s: the error is %v, want its advice", typed, err)
			}
			return
		}
		cmd, rest, findErr := newRoot().Find(line.Args)
		if err != nil || findErr != nil || !strings.Contains(strings.Join(line.Args, " "), s.Ours) {
			t.Fatalf("%s became %q (%v, %v)", typed, line.Args, err, findErr)
		}
		if err := cmd.ParseFlags(rest); err != nil || !cmd.HasParent() {
			t.Errorf("%s became %q, which ralph does not take: %v", typed, line.Args, err)
		}
	}
	for _, s := range spelling.Of(spelling.Command) {
		for _, name := range s.Theirs {
			if (grammar{newRoot()}).HasCommand(name) {
				t.Errorf("ralph has a command %s of its own", name)
			}
			check(s, name)
		}
	}
	for _, s := range append(spelling.Of(spelling.Flag), spelling.Of(spelling.BareFlag)...) {
		commands := s.On
		if s.Kind == spelling.BareFlag {
			commands = []string{""}
		} else if commands == nil {
			commands = []string{"run"}
		}
		for _, command := range commands {
			for _, name := range s.Theirs {
				check(s, command+" "+name+" value")
			}
		}
	}
}

func TestHelpShowsNoOtherRunnersSpelling(t *testing.T) {
	for _, command := range []string{"", "run", "build"} {
		var help strings.Builder
		if err := execute(newApp(&help), strings.Fields(command+" --help")); err != nil || help.Len() == 0 {
			t.Fatalf("%s --help: %v", command, err)
		}
		for _, name := range []string{"next-task", "batch-init", "--prompt-file", "--yolo", "--quiet"} {
			if strings.Contains(help.String(), name) {
				t.Errorf("%s --help shows %s", command, name)
			}
		}
	}
}
