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
	// About is the paragraph that opens the runner's section in the manual.
	About     string
	Spellings []Spelling
}

// Kind says whether a spelling is a command, a flag, a variable or a file.
type Kind int

// These are the kinds of spelling. A Note has no effect on ralph, and only adds a row to the manual.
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
	// Advice tells the user what to do instead of a spelling that does not work in ralph. Ours is then empty.
	Advice string
	// Remark is shown to a user who types a spelling that works in ralph, but not exactly as in the other agent-loop
	// program.
	Remark string
	// On lists the commands, as the user types them, to which a flag's spelling applies. If On is nil, it applies to
	// every command.
	On []string
	// Backend limits a variable to one backend. If Backend is empty, the variable applies to every backend.
	Backend string
	// DropsValue is for a flag that ralph accepts and ignores. It says that a value follows, which is ignored too.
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

// find looks up a command or flag of another agent-loop program. It returns the first spelling of the given kind that
// has the given name and applies to the given command. It also returns the name of the program that the spelling
// belongs to.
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
