// Package spelling holds the one table of other runners' commands, flags, variables and files, and turns a command
// line that uses them into one of ralph's own. The table also generates docs/other-runners.md.
//
// A spelling with one possible meaning works. Any other is answered with advice that names ralph's.
package spelling

import (
	"slices"
	"strings"
)

// Runner is another program that runs an agent in a loop.
type Runner struct {
	Name string
	// About is a paragraph for the manual.
	About     string
	Spellings []Spelling
}

// Kind is what a spelling names.
type Kind int

// The kinds of spelling. A Note is only for the manual.
const (
	Note Kind = iota
	Command
	Flag
	// BareFlag is a flag that means `ralph run` when there is no command.
	BareFlag
	Variable
	File
)

// Spelling is one thing that a runner's users type or keep.
type Spelling struct {
	Kind Kind
	// Theirs holds the names. In a variable's, <BACKEND> stands for the agent's backend in capitals.
	Theirs []string
	// Ours is the words that replace a command or a flag, or the key of the setting that a variable gives.
	Ours string
	// Advice says what to do about a spelling that does not work here. Such a one has no Ours.
	Advice string
	// Remark is shown to whoever uses a spelling that works, but not quite as it did there.
	Remark string
	// On holds the commands, as they are typed, that a flag belongs to. Backend is the only one that a variable is for.
	On      []string
	Backend string
	// DropsValue says that a flag which has no Ours is followed by a value, which is left out with it.
	DropsValue bool
}

// Runners returns the table.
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

// find returns the first spelling of a kind that has a name and belongs to a command, and whose it is.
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

// The rest of this file is the table's notation. Several names are split by commas.

func spell(kind Kind, names string) Spelling {
	return Spelling{Kind: kind, Theirs: strings.Split(names, ", ")}
}

func command(names string) Spelling  { return spell(Command, names) }
func flag(names string) Spelling     { return spell(Flag, names) }
func bareFlag(names string) Spelling { return spell(BareFlag, names) }
func variable(names string) Spelling { return spell(Variable, names) }
func file(names string) Spelling     { return spell(File, names) }

func note(there, here string) Spelling { return Spelling{Theirs: []string{there}, Remark: here} }

func (s Spelling) means(ours string) Spelling {
	s.Ours = ours
	return s
}

func (s Spelling) instead(advice string) Spelling {
	s.Advice = advice
	return s
}

func (s Spelling) but(remark string) Spelling {
	s.Remark = remark
	return s
}

func (s Spelling) on(commands ...string) Spelling {
	s.On = commands
	return s
}

func (s Spelling) andItsValue() Spelling {
	s.DropsValue = true
	return s
}

func (s Spelling) with(backend string) Spelling {
	s.Backend = backend
	return s
}
