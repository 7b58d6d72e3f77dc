// Package lazy delays work until its result is first needed. A package-level value that is built at start-up slows
// every command, and an agent's hook starts ralph before each tool call.
package lazy

import (
	"regexp"
	"strings"
	"sync"
)

// Regexp returns a function that compiles a regular expression on its first call, and panics if that fails. The
// expression matches any of the choices.
func Regexp(choices ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(choices, "|")) })
}
