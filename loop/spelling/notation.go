package spelling

import "strings"

// The functions in this file are shorthand for writing the table of spellings. A parameter called `names` may hold
// several names, separated by a comma and a space.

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
