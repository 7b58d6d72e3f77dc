package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"ralph/loop"
)

const configFlag = "config"

// AddFlags registers the flag of every setting that has one, and --config. The flags only collect what the user types.
// Call [Load] to check and read their values.
func AddFlags(flags *pflag.FlagSet) {
	addFlags(flags, func(row) bool { return true })
}

// AddSandboxFlags registers only the flags that configure a container, and --config.
func AddSandboxFlags(flags *pflag.FlagSet) {
	addFlags(flags, func(r row) bool {
		isOfLoops := r.key == KeySandbox || r.key == keyBind || r.key == keyEngine
		return r.section() == "sandbox" && !isOfLoops || r.key == KeyBackend || r.key == keyInhibitSleep
	})
}

// AddEngineFlag registers only --engine, and --config.
func AddEngineFlag(flags *pflag.FlagSet) {
	addFlags(flags, func(r row) bool { return r.key == keyEngine })
}

// AddLimitFlags registers only --config and the flags that set a loop's limits. [Settings.LimitsOver] applies those
// limits.
func AddLimitFlags(flags *pflag.FlagSet) {
	addFlags(flags, isLimit)
}

// AddConfigFlag registers only --config.
func AddConfigFlag(flags *pflag.FlagSet) {
	flags.Var(&flagValue{placeholder: "FILE"}, configFlag, "read this file in place of the project's configuration")
}

func isLimit(r row) bool {
	return r.section() == "limits" || r.key == keyNetworkRetry || r.key == keyNetworkMax
}

// AddDoctorFlags registers only the flags that change what a loop needs on this machine, and --config. `ralph doctor`
// takes these flags.
func AddDoctorFlags(flags *pflag.FlagSet) {
	addFlags(flags, func(r row) bool {
		return slices.Contains([]Key{
			KeyBackend, KeyCommand, keyAllowAll, KeySandbox, keyEngine, keyNetworkCheck, keyInhibitSleep,
		}, r.key)
	})
}

func addFlags(flags *pflag.FlagSet, wanted func(row) bool) {
	for _, r := range newDraft().table() {
		if r.flags == "" || !wanted(r) {
			continue
		}
		value := &flagValue{placeholder: r.placeholder}
		// Backticks are removed, because pflag would take the word between them for the placeholder.
		help := strings.ReplaceAll(r.help, "`", "")
		if r.negated() {
			help = "do not " + help
		} else {
			value.initial = r.defaultText()
		}
		if r.repeats {
			help += " (repeatable)"
		}
		for i, name := range r.names() {
			flag := &pflag.Flag{Name: name, Usage: help, Value: value, DefValue: value.initial, Hidden: i > 0}
			if i == 0 {
				flag.Shorthand = r.letter()
			}
			if r.placeholder == boolean.placeholder {
				flag.NoOptDefVal = "true"
			}
			flags.AddFlag(flag)
		}
	}
	AddConfigFlag(flags)
}

// names returns the long name of the row's flag, followed by its aliases. It leaves out the short letter.
func (r row) names() []string {
	return slices.DeleteFunc(strings.Fields(r.flags), func(name string) bool { return len(name) == 1 })
}

func (r row) letter() string {
	if words := strings.Fields(r.flags); len(words) > 1 && len(words[1]) == 1 {
		return words[1]
	}
	return ""
}

func (r row) negated() bool { return strings.HasPrefix(r.flags, "no-") && r.key != keyNoGate }

// defaultText returns the default value that the help text shows for the setting r, or "" if it shows none. It reads
// the setting's current value, so it must be called before any flag, variable or file has changed that value.
func (r row) defaultText() string {
	if shown := r.show(); !r.noDefault && !slices.Contains([]string{"0", "0s", "false", "map[]"}, shown) {
		return shown
	}
	return ""
}

// flagValue keeps what was typed for a flag and its aliases.
type flagValue struct {
	placeholder, initial string
	words                []string
}

func (v *flagValue) Type() string { return v.placeholder }

func (v *flagValue) Set(word string) error {
	v.words = append(v.words, word)
	return nil
}

func (v *flagValue) String() string {
	if len(v.words) == 0 {
		return v.initial
	}
	return v.words[len(v.words)-1]
}

// typed returns the values that the user gave for the named flag. It returns nil if this package did not register that
// flag.
func typed(flags *pflag.FlagSet, name string) []string {
	if flags != nil && flags.Lookup(name) != nil {
		if value, ok := flags.Lookup(name).Value.(*flagValue); ok {
			return value.words
		}
	}
	return nil
}

// given returns the values that the user gave for the flag of the setting r, which must have a flag. A value in
// from.Overrides takes the place of those values.
func (from Sources) given(r row) []string {
	if value := from.Overrides[r.key]; value != "" {
		return []string{value}
	}
	return typed(from.Flags, r.names()[0])
}

// FillFromEnv sets each flag that the user did not give from the environment variable RALPH_<NAME>. It skips the flags
// of settings, because [Load] reads their variables and records where each value came from.
func FillFromEnv(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		_, isSetting := flag.Value.(*flagValue)
		if isSetting || flag.Changed || err != nil || flag.Name == "help" || flag.Name == "version" {
			return
		}
		value := lookup(getenv, flag.Name)
		if on, ok := parseBool(value); ok && flag.Value.Type() == "bool" {
			value = strconv.FormatBool(on)
		}
		if value != "" && flags.Set(flag.Name, value) != nil {
			err = loop.Problemf("%s: %s is no valid value for --%s", variable(flag.Name), quote(value), flag.Name).
				Fix("change or unset it")
		}
	})
	return err
}

func variable(flag string) string {
	return "RALPH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// lookup returns the value of a flag's environment variable, RALPH_<NAME>. Inside a loop, it returns "" for the
// variables that the loop itself sets for its agents and scripts, such as RALPH_MAX_ITERATIONS. So a ralph that an
// agent starts does not mistake them for settings.
func lookup(getenv func(string) string, flag string) string {
	switch flag {
	case "loop-id", "iteration", "max-iterations", "task-id", "mode", "role", "worker", "exit-code", "promise",
		"tool-name", "tool-args":
		if getenv("RALPH_LOOP_ID") != "" {
			return ""
		}
	}
	return getenv(variable(flag))
}

// readEnv applies the settings from the RALPH_* environment variables. The variable of a list holds one item on each
// line.
func (d *draft) readEnv(getenv func(string) string) error {
	for _, r := range d.table() {
		for _, name := range slices.Backward(r.names()) {
			value := lookup(getenv, name)
			if value == "" {
				continue
			}
			words := []string{value}
			if r.repeats {
				words = strings.FieldsFunc(value, func(c rune) bool { return c == '\n' || c == '\r' })
			}
			if err := d.setWords(r, words, Source{Name: variable(name), Layer: layerEnv}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) readFlags(from Sources) error {
	for _, r := range d.table() {
		if r.flags == "" {
			continue
		}
		if words := from.given(r); len(words) > 0 {
			if err := d.setWords(r, words, Source{Name: "--" + r.names()[0], Layer: layerFlag}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) setWords(r row, words []string, source Source) error {
	if r.splits {
		words = strings.Split(strings.Join(words, ","), ",")
	}
	value := &node{kind: kindList}
	for _, text := range words {
		value.items = append(value.items, word(text))
	}
	if !r.repeats {
		value = value.items[len(words)-1]
	}
	if on, err := boolean.parse(value); err == nil && r.negated() {
		value = word(strconv.FormatBool(!on))
	}
	d.source = source
	return about(source.label(), d.set(r, value))
}
