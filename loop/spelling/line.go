package spelling

import (
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// Program tells [Translate] about ralph's own command line.
type Program interface {
	// HasCommand reports whether ralph has a command with this name.
	HasCommand(name string) bool
	// Flag looks up a flag of one of ralph's commands. The flag's name includes its dashes.
	Flag(command, name string) (known, takesValue bool)
	// HasFile reports whether a word on the command line is the path of an existing file or folder.
	HasFile(word string) bool
}

// A Line is a command line after translation into ralph's own spelling.
type Line struct {
	Args []string
	// Typed is the command as the user typed it, before translation. It is "run" if the user typed no command and
	// `ralph run` was implied. It is empty if the command line needed no translation.
	Typed string
	// Remarks tell the user where a translated flag works differently in ralph.
	Remarks []string
}

// Enables reports whether the user typed a command that only sets a loop up, for a later `ralph run` to take over.
func (l Line) Enables() bool { return l.Typed == "enable" || l.Typed == "batch-init" }

// takesSpellings reports whether one of ralph's commands accepts the flags of other programs that run an agent in a
// loop.
func takesSpellings(command string) bool {
	return takesCount(command) ||
		slices.Contains([]string{"resume", "init", "doctor", "status", "watch", "reset"}, command)
}

// takesCount reports whether a command starts a loop. For such a command, a lone number is the count of iterations.
func takesCount(command string) bool {
	return slices.Contains([]string{"run", "plan", "build", "review", "start"}, command)
}

// Translate rewrites the commands and flags of other agent-loop runners in args into ralph's own. All other arguments
// stay as they are.
func Translate(args []string, ralph Program) (Line, error) {
	t := translator{ralph: ralph, command: "run"}
	t.Typed = t.command
	head, rest, err := t.findCommand(args)
	if err != nil {
		return Line{}, err
	}
	if head == nil {
		return Line{Args: args}, nil
	}

	t.command = head[0]
	t.Args = head
	if !takesSpellings(t.command) {
		t.Args = append(t.Args, rest...)
		return t.Line, nil
	}
	items, err := t.translateCount(t.split(rest))
	if err != nil {
		return Line{}, err
	}
	for _, it := range items {
		if err := t.add(it); err != nil {
			return Line{}, err
		}
	}
	return t.Line, nil
}

// A translator builds the translated line for one of ralph's commands.
type translator struct {
	Line
	ralph   Program
	command string
}

// An item is one argument of a command line, or one flag together with its value.
type item struct {
	words []string
	// flag is the flag's name with its dashes. It is empty for an argument.
	flag string
}

func (it item) isArgument() bool { return it.flag == "" }

// value returns a flag's value, whether that is the next word or attached to the flag.
func (it item) value() string {
	if len(it.words) > 1 {
		return it.words[1]
	}
	return strings.TrimPrefix(it.words[0][len(it.flag):], "=")
}

// split groups the words of a command line into items, keeping each flag together with its value.
func (t *translator) split(words []string) []item {
	var items []item
	flagsEnded := false
	for len(words) > 0 {
		word := words[0]
		it := item{words: words[:1]}
		switch {
		case flagsEnded || len(word) < 2 || word[0] != '-':
		case word[1] == '-':
			it.flag, _, _ = strings.Cut(word, "=")
			flagsEnded = word == "--"
		default:
			it.flag = word[:2]
		}
		if word == it.flag && len(words) > 1 && t.takesValue(it.flag) {
			it.words = words[:2]
		}
		items = append(items, it)
		words = words[len(it.words):]
	}
	return items
}

func (t *translator) takesValue(flag string) bool {
	known, takesValue := t.ralph.Flag(t.command, flag)
	if known {
		return takesValue
	}
	s, _, _ := find(Flag, flag, t.Typed)
	_, takesValue = t.ralph.Flag(t.command, s.Ours)
	return takesValue || s.DropsValue
}

// findCommand splits a command line into the command and its other arguments. It returns the command, translated into
// ralph's spelling, in `head`, and the other arguments in `rest`. If nothing in the command line needs translating,
// `head` is nil.
func (t *translator) findCommand(args []string) (head, rest []string, err error) {
	items := t.split(args)
	first := slices.IndexFunc(items, item.isArgument)
	isCount := first >= 0 && isNumber(items[first].words[0]) && !slices.ContainsFunc(items[first+1:], item.isArgument)
	if first < 0 || isCount {
		if !isCount && !slices.ContainsFunc(items, isBareFlag) {
			return nil, nil, nil
		}
		return []string{"run"}, args, nil
	}

	at := 0
	for _, it := range items[:first] {
		at += len(it.words)
	}
	t.Typed = args[at]
	end := at + 1
	// A command may have two words, as in "tasks list". The second word is not taken as part of the command if a file
	// has that name.
	if end < len(args) {
		twoWords := t.Typed + " " + args[end]
		if _, _, found := find(Command, twoWords, ""); found && !t.ralph.HasFile(args[end]) {
			t.Typed = twoWords
			end++
		}
	}

	rest = slices.Concat(args[:at], args[end:])
	switch s, runner, found := find(Command, t.Typed, ""); {
	case s.Advice != "":
		return nil, nil, loop.Problemf("`%s` is a command of %s that ralph lacks", t.Typed, runner).Fix("%s", s.Advice)
	case found:
		return strings.Fields(s.Ours), rest, nil
	case t.ralph.HasCommand(t.Typed) && takesSpellings(t.Typed):
		return []string{t.Typed}, rest, nil
	}
	return nil, nil, nil
}

func isBareFlag(it item) bool {
	_, _, found := find(BareFlag, it.flag, "")
	return found
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

// translateCount turns a lone number into the count of iterations, so that `ralph run 5` becomes `ralph run -n 5`. It
// does so only for a command that starts a loop, and only if the number is the command's only argument.
func (t *translator) translateCount(items []item) ([]item, error) {
	arguments := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return !it.isArgument() })
	if !takesCount(t.command) || len(arguments) != 1 || !isNumber(arguments[0].words[0]) {
		return items, nil
	}
	number := arguments[0].words[0]
	isCount := func(it item) bool {
		return slices.Contains([]string{"-n", "--iterations", "--max-iterations", "--maximum-iterations"}, it.flag)
	}
	switch n, _ := strconv.Atoi(number); {
	case n == 0:
		return nil, loop.Problemf("a count of 0 may mean no iterations or no limit").Fix("write `-n 0` for no limit")
	case slices.ContainsFunc(items, isCount):
		return nil, loop.Problemf("the count of iterations was given twice").Fix("leave out %s, or the flag", number)
	}
	items = slices.DeleteFunc(items, item.isArgument)
	return slices.Insert(items, 0, item{words: []string{"-n", number}, flag: "-n"}), nil
}

// add translates an item, and appends it to the line.
func (t *translator) add(it item) error {
	known, _ := t.ralph.Flag(t.command, it.flag)
	if known && it.flag == "-m" && isNumber(it.value()) {
		return loop.Problemf("-m is the model, and %s is none", it.value()).
			Fix("write `-n %s` for that many iterations", it.value())
	}
	s, runner, found := find(Flag, it.flag, t.Typed)
	if !found || known && s.Ours != it.flag {
		t.Args = append(t.Args, it.words...)
		return nil
	}
	if s.Advice != "" {
		return loop.Problemf("%s is a flag of %s that `ralph %s` lacks", it.flag, runner, t.command).Fix("%s", s.Advice)
	}
	if s.Remark != "" {
		t.Remarks = append(t.Remarks, it.flag+": "+s.Remark+".")
	}

	attached := it.words[0][len(it.flag):]
	_, takesValue := t.ralph.Flag(t.command, s.Ours)
	switch {
	case takesValue && (attached != "" || len(it.words) > 1):
		t.Args = append(t.Args, s.Ours+"="+it.value())
	case s.DropsValue, attached == "" && s.Ours == "":
	case attached == "", attached[0] == '=' && s.Ours != "" && !strings.Contains(s.Ours, "="):
		t.Args = append(t.Args, s.Ours+attached)
	default:
		return loop.Problemf("%s cannot be followed by %q", it.flag, attached).Fix("give it by itself")
	}
	return nil
}
