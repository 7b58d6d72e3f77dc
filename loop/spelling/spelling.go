// Package spelling lets the users of other agent-loop runners keep their habits. A spelling is a command, flag,
// variable or file name of such a runner. The package holds the table of all spellings, and translates a command line
// that uses them into ralph's own. docs/other-runners.md is generated from the same table.
//
// A spelling that has only one possible meaning in ralph simply works. Any other spelling gets advice that names
// ralph's way of doing the same.
package spelling

import "slices"

// Runner describes another program that, like ralph, runs an agent in a loop. It is not ralph's own runner.
type Runner struct {
	Name string
	// About is the paragraph that introduces this program in ralph's manual.
	About     string
	Spellings []Spelling
}

// Kind says whether a spelling is a command, a flag, a variable or a file.
type Kind int

// These are the kinds of spelling. A spelling of the kind Note is never translated, and only appears in a table in the
// manual.
const (
	Note Kind = iota
	Command
	Flag
	// BareFlag is a flag that implies `ralph run` when the command line has no command.
	BareFlag
	Variable
	File
)

// A Spelling is a command, flag, variable or file name of another agent-loop program, together with what ralph does
// about it.
type Spelling struct {
	Kind Kind
	// Theirs holds the names that the other agent-loop program uses. In a variable's name, <BACKEND> stands for the
	// backend's name in capitals.
	Theirs []string
	// Ours holds the words that ralph uses for the same command or flag. For a variable, Ours is the key of the setting
	// that the variable sets.
	Ours string
	// Advice is set, in place of Ours, if ralph does not support the spelling. It tells the user what to do instead.
	Advice string
	// Remark is shown to a user who types a spelling that works in ralph, but not exactly as in the other agent-loop
	// program.
	Remark string
	// On limits the spelling of a flag to certain commands, which are named as the user types them. If On is nil, the
	// flag works with every command.
	On []string
	// Backend limits a variable to one backend. If Backend is empty, the variable applies to every backend.
	Backend string
	// DropsValue says that a flag which ralph ignores takes a value, so that the value must be ignored too.
	DropsValue bool
}

// Runners returns the table of the other agent-loop programs, each with its spellings.
func Runners() []Runner {
	return []Runner{
		taberoajorge(), richclement(), copilotRalphMode(), marc0der(), geminiExtension(),
		claudePlugin(), snarktank(), ralphex(), frankbria(), ralphy(),
	}
}

// Of returns every spelling of a kind, in the order of the table.
func Of(kind Kind) []Spelling {
	var all []Spelling
	for _, runner := range Runners() {
		for _, s := range runner.Spellings {
			if s.Kind == kind {
				all = append(all, s)
			}
		}
	}
	return all
}

// find returns the first spelling of the given kind and name that applies to `command`. It also returns the name of the
// agent-loop program that the spelling comes from.
func find(kind Kind, name, command string) (s Spelling, runner string, found bool) {
	for _, runner := range Runners() {
		for _, s := range runner.Spellings {
			if s.Kind == kind && slices.Contains(s.Theirs, name) && (s.On == nil || slices.Contains(s.On, command)) {
				return s, runner.Name, true
			}
		}
	}
	return Spelling{}, "", false
}
