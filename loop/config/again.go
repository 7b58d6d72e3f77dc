package config

import (
	"path/filepath"

	"github.com/spf13/pflag"
)

// Typed is one flag as the user typed it, with its value.
type Typed struct {
	Name string `json:"name"`
	Word string `json:"word"`
}

// Typed returns the settings that the user gave as command-line flags, so that [LoadAgain] can apply them later. If
// --config or RALPH_CONFIG names a file, the result includes a --config flag with that file's absolute path.
func (from Sources) Typed() []Typed { return from.typedOf(func(row) bool { return true }) }

// lasting returns the command-line flags that ralph stores so that it can apply them again when the loop resumes. It
// leaves out the flags that set limits, because the loop's contract records the limits.
func lasting(from Sources) []Typed { return from.typedOf(func(r row) bool { return !isLimit(r) }) }

func (from Sources) typedOf(wanted func(row) bool) []Typed {
	var all []Typed
	for _, r := range newDraft().table() {
		if r.flags != "" && wanted(r) {
			for _, word := range from.given(r) {
				all = append(all, Typed{r.names()[0], word})
			}
		}
	}
	if path := from.configFile(); path != "" {
		path, _ = filepath.Abs(path)
		all = append(all, Typed{configFlag, path})
	}
	return all
}

// LoadAgain is like [Load], but for a loop that has been started before. It first applies the flags in `earlier`, with
// which the loop was started, and then the flags of the current command.
func LoadAgain(from Sources, earlier []Typed) (Settings, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	for _, flag := range earlier {
		// The error is dropped, so that a stored flag which this version of ralph does not have is ignored.
		_ = flags.Set(flag.Name, flag.Word)
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			for _, word := range typed(from.Flags, flag.Name) {
				_ = flag.Value.Set(word)
			}
		}
	})
	from.Flags = flags
	return Load(from)
}
