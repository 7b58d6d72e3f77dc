package watch

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/report"
)

// dialog is a question at the foot of the view, which the person answers before an action is carried out.
type dialog struct {
	question string
	// wantsText is true if the dialog asks for a line of text, and false if it asks for yes or no.
	wantsText bool
	// runsGates says that submitting runs the gates, so the view tells the person that there will be a wait.
	runsGates bool
	// text is what the person has typed so far.
	text   string
	submit func(text string) tea.Cmd
}

// withText returns a copy of the dialog with `text` appended to what was typed. It returns d unchanged if d is nil, if
// d asks only for yes or no, or if the typed text would become too long.
func (d *dialog) withText(text string) *dialog {
	if d == nil || !d.wantsText || len(d.text)+len(text) > loop.MaxMessage {
		return d
	}
	text = report.Clean(strings.ReplaceAll(text, "\r", " "))
	next := *d
	next.text += strings.NewReplacer("\n", " ", "\t", " ").Replace(text)
	return &next
}

// isSubmittedBy reports whether pressing the named key submits the dialog. For a question that takes yes or no, that
// key is y. For a line of text it is Enter, if the text is not blank.
func (d *dialog) isSubmittedBy(key string) bool {
	if d.wantsText {
		return key == "enter" && strings.TrimSpace(d.text) != ""
	}
	return strings.EqualFold(key, "y")
}

func (d *dialog) lines(look ui.Look) []string {
	if !d.wantsText {
		return look.Hang("", ui.Bold, d.question+" y/n")
	}
	lines := look.Hang("", ui.Bold, d.question)
	lines[len(lines)-1] += look.Paint(ui.Faint, "  enter sends, esc drops")
	text := ansi.TruncateLeft(d.text, ansi.StringWidth(d.text)-look.Width+5, "…")
	return append(lines, "› "+text+"█")
}

// pressInDialog handles a key while a dialog is open.
func (m model) pressInDialog(key tea.KeyPressMsg) (tea.Model, tea.Cmd) {
	d := *m.dialog
	m.dialog = nil
	switch name := key.String(); {
	case d.isSubmittedBy(name):
		if d.runsGates {
			m.feedback = feedback{text: "Checking the result with the gates…"}
		}
		return m, d.submit(strings.TrimSpace(d.text))
	case !d.wantsText, name == "enter", name == "esc", name == "ctrl+c":
		return m, nil
	case name == "backspace", name == "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(d.text)
		d.text = d.text[:len(d.text)-size]
	case name == "ctrl+w":
		d.text = d.text[:strings.LastIndexByte(strings.TrimRight(d.text, " "), ' ')+1]
	case name == "ctrl+u":
		d.text = ""
	}
	m.dialog = d.withText(key.Text)
	return m, nil
}
