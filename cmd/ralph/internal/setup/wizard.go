package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"charm.land/huh/v2"
	"charm.land/lipgloss/v2"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/report"
)

// ErrLeft is returned if the user quits the wizard before its last page.
var ErrLeft = errors.New("nothing was changed")

// Wizard asks a person at a terminal for the project's settings.
type Wizard struct {
	In  io.Reader
	Out io.Writer
}

// Ask shows the wizard's pages, and returns the settings with the person's answers in them. The parameter `existing`
// says that the project already has these settings. Ask then first shows them, and asks whether to change them.
func (w Wizard) Ask(ctx context.Context, settings config.Document, existing bool) (config.Document, error) {
	if existing {
		fmt.Fprintf(w.Out, "%s now says:\n\n", config.ProjectFile)
		for line := range strings.Lines(strings.TrimSpace(report.Clean(string(settings.Bytes())))) {
			fmt.Fprint(w.Out, "  ", line)
		}
		fmt.Fprint(w.Out, "\n\n")
		change := false
		question := confirm("Change these settings?", &change).Description("Your comments and other keys stay.")
		if err := w.run(ctx, huh.NewGroup(question)); err != nil || !change {
			return settings, err
		}
	}
	a := newAnswers(settings)
	if err := w.run(ctx, slices.Concat(a.agentPages(), a.limitPages(), a.gatePages(), a.scmPages())...); err != nil {
		return settings, err
	}
	return a.apply()
}

func (w Wizard) run(ctx context.Context, pages ...*huh.Group) error {
	form := huh.NewForm(pages...).WithTheme(huh.ThemeFunc(huh.ThemeBase16)).WithInput(w.In).WithOutput(w.Out)
	err := form.RunWithContext(ctx)
	if errors.Is(err, huh.ErrUserAborted) || ctx.Err() != nil {
		return ErrLeft
	}
	return err
}

// answers holds the values in the wizard's fields. They start as the present settings, so that accepting every page
// changes nothing.
type answers struct {
	settings config.Document

	backend, command       string
	iterations, time, cost string
	gates                  []loop.Gate
	commit, push           bool
}

// newGates is how many gates one run of the wizard can add.
const newGates = 5

func newAnswers(settings config.Document) *answers {
	a := &answers{
		settings:   settings,
		backend:    settings.Get(config.KeyBackend),
		command:    settings.Get(config.KeyCommand),
		iterations: settings.Get(config.KeyIterations),
		time:       settings.Get(config.KeyTime),
		cost:       settings.Get(config.KeyCost),
		gates:      append(settings.Gates(), make([]loop.Gate, newGates)...),
		commit:     settings.Get(config.KeyCommit) != "false",
		push:       settings.Get(config.KeyPush) == "true",
	}
	if a.command != "" {
		a.backend = loop.BackendCommand
	}
	return a
}

func confirm(title string, value *bool) *huh.Confirm {
	return huh.NewConfirm().Title(title).Value(value).WithButtonAlignment(lipgloss.Left)
}

// input returns a text field of the wizard for the setting `key`. The field rejects a value that would make the
// settings invalid. An agent command is not checked against the other settings.
func (a *answers) input(key config.Key, title, placeholder string, value *string) *huh.Input {
	return huh.NewInput().Title(title).Placeholder(placeholder).Value(value).Validate(func(text string) error {
		edited, err := a.settings.With(key, text)
		// A custom agent command is not checked against the other settings yet. Those settings may still name a
		// backend, which would conflict with the command. The backend is removed later, when the wizard's answers are
		// applied.
		if err != nil || key == config.KeyCommand {
			return err
		}
		return edited.Check()
	})
}

func (a *answers) agentPages() []*huh.Group {
	var options []huh.Option[string]
	for _, b := range agent.Backends() {
		label := b.Title
		if !b.Installed() {
			label += " (not installed)"
		}
		options = append(options, huh.NewOption(label, b.Name))
	}
	options = append(options, huh.NewOption("Another command", loop.BackendCommand))
	options = append(options, huh.NewOption("Whichever is installed", ""))
	return []*huh.Group{
		huh.NewGroup(huh.NewSelect[string]().Title("Which agent does the work?").Options(options...).Value(&a.backend)),
		huh.NewGroup(a.input(config.KeyCommand, "Agent command", "./my-agent.sh", &a.command).
			Description("It gets the prompt on stdin and prints its final message."),
		).WithHideFunc(func() bool { return a.backend != loop.BackendCommand }),
	}
}

func (a *answers) limitPages() []*huh.Group {
	return []*huh.Group{huh.NewGroup(
		a.input(config.KeyIterations, "Most iterations", "20 for a prompt, 50 or more for a list", &a.iterations),
		a.input(config.KeyTime, "Most time", "12h", &a.time),
		a.input(config.KeyCost, "Most cost, in US dollars", "no cap", &a.cost),
	).Title("Limits").Description("A loop ends at the first that runs out. Leave one empty for its default.\n")}
}

func (a *answers) gatePages() []*huh.Group {
	var pages []*huh.Group
	for i := range a.gates {
		g := &a.gates[i]
		advice := "Leave it empty for no more gates."
		if g.Command != "" {
			advice = "Clear it to drop this gate."
		}
		unused := func(g loop.Gate) bool { return strings.TrimSpace(g.Command) == "" }
		firstNew := len(a.gates) - newGates
		pages = append(pages,
			huh.NewGroup(huh.NewInput().Title(fmt.Sprintf("Gate %d", i+1)).Value(&g.Command).
				Description("A command that must exit 0 before a claim counts. "+advice),
			).WithHideFunc(func() bool { return i > firstNew && unused(a.gates[i-1]) && unused(*g) }),
			huh.NewGroup(
				huh.NewInput().Title(fmt.Sprintf("Hint for the agent when gate %d fails", i+1)).
					Placeholder("none").Value(&g.Hint),
				huh.NewSelect[loop.FailAction]().Title("Where does the failure go in the next prompt?").Options(
					huh.NewOption("After the task", appending(g.FailAction)),
					huh.NewOption("Before the task", loop.Prepend),
					huh.NewOption("In place of the task, until it is fixed", loop.Replace),
				).Value(&g.FailAction),
			).WithHideFunc(func() bool { return unused(*g) }))
	}
	return pages
}

// appending returns the value of the wizard's option that puts a failed gate's output after the task in the prompt.
// That is the default action, so the value is "". But if the gate's current `action` is an explicit APPEND, it is kept.
func appending(action loop.FailAction) loop.FailAction {
	if action == loop.Append {
		return action
	}
	return ""
}

func (a *answers) scmPages() []*huh.Group {
	return []*huh.Group{
		huh.NewGroup(confirm("Commit each accepted task?", &a.commit)),
		huh.NewGroup(confirm("Push after each commit?", &a.push).
			Description("Even if not, `ralph build` pushes a branch that has an upstream, except the default one."),
		).WithHideFunc(func() bool { return !a.commit }),
	}
}

// apply returns the project's settings, updated with the answers that the user gave in the wizard.
func (a *answers) apply() (config.Document, error) {
	was := newAnswers(a.settings)
	type change struct {
		key   config.Key
		value string
	}
	changes := []change{{config.KeyIterations, a.iterations}, {config.KeyTime, a.time}, {config.KeyCost, a.cost}}
	if a.backend == loop.BackendCommand {
		command := retyped(was.command, a.command)
		changes = append(changes, change{config.KeyBackend, ""}, change{config.KeyCommand, command})
	} else {
		changes = append(changes, change{config.KeyCommand, ""}, change{config.KeyBackend, a.backend})
	}
	if a.backend != was.backend && was.backend != "" {
		changes = append(changes, change{config.KeyModel, ""}) // The model belonged to the old agent.
	}
	if a.commit != was.commit {
		changes = append(changes, change{config.KeyCommit, strconv.FormatBool(a.commit)})
	}
	// If the user answers no to pushing, the setting `push` is removed and not set to false. An explicit false would
	// also stop `ralph build` from pushing, which the user did not ask for.
	switch push := a.push && (a.commit || !was.commit); {
	case push:
		changes = append(changes, change{config.KeyPush, "true"})
	case was.push:
		changes = append(changes, change{config.KeyPush, ""})
	}
	for i := range a.gates {
		g := &a.gates[i]
		g.Command = retyped(was.gates[i].Command, g.Command)
		g.Hint = retyped(was.gates[i].Hint, g.Hint)
	}
	doc, err := a.settings.WithGates(a.gates)
	for _, c := range changes {
		if err == nil {
			doc, err = doc.With(c.key, c.value)
		}
	}
	return doc, cmp.Or(err, doc.Check())
}

// retyped returns the value to store for a text field of the wizard, which is normally the trimmed `answer`. The field
// turns line breaks and tabs into spaces. So if the old value `was` has those, and the answer differs from it only in
// white space, the old value is kept.
func retyped(was, answer string) string {
	if strings.ContainsAny(was, "\n\t") && slices.Equal(strings.Fields(was), strings.Fields(answer)) || was == answer {
		return was
	}
	return strings.TrimSpace(answer)
}
