package loop

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Term is a command or a setting that an error names. Its value is the name on the command line. Another front end,
// such as the MCP server, can replace it with its own name.
type Term string

// These are the terms that at least one front end replaces with a name of its own.
const (
	TermStart      Term = "`ralph run` or `ralph start`"
	TermStatus     Term = "`ralph status`"
	TermWatch      Term = "`ralph watch`"
	TermCancel     Term = "`ralph cancel`"
	TermResume     Term = "`ralph resume`"
	TermPrompt     Term = "`ralph prompt`"
	TermTasks      Term = "--tasks"
	TermProject    Term = "-C"
	TermLoop       Term = "--loop"
	TermParallel   Term = "--parallel"
	TermSandbox    Term = "--sandbox"
	TermBackend    Term = "--backend"
	TermModel      Term = "--model"
	TermIterations Term = "--max-iterations"
	TermMaxCost    Term = "--max-cost"
	TermPromise    Term = "--completion-promise"
)

// Problem is an error that a person or an agent can act on. It has a cause and a fix, which may both name a [Term].
type Problem struct{ cause, fix phrase }

// Problemf returns a problem whose cause is the formatted text. The problem wraps each error among args. Call
// [Problem.Fix] on the result to add the fix.
func Problemf(format string, args ...any) *Problem { return &Problem{cause: phrase{format, args}} }

// Fix returns the problem as an error, with advice on what to do about it.
func (p *Problem) Fix(format string, args ...any) error {
	return &Problem{p.cause, phrase{format, args}}
}

// Error returns the cause and the fix, with the names that the command line uses.
func (p *Problem) Error() string { return Word(p, nil).Error() }

// Unwrap returns the errors that the cause was made from.
func (p *Problem) Unwrap() []error { return p.cause.Unwrap() }

// Errorf is like fmt.Errorf, but formats its text only when the error is shown. So a front end can still replace a
// [Term] among args with its own name, and can show the fix of a [Problem] among args. Each error among args is
// wrapped.
func Errorf(format string, args ...any) error { return &phrase{format, args} }

// phrase is a format for fmt, with its arguments.
type phrase struct {
	format string
	args   []any
}

func (p *phrase) Error() string { return Word(p, nil).Error() }

func (p *phrase) Unwrap() []error {
	var causes []error
	for _, arg := range p.args {
		if err, ok := arg.(error); ok {
			causes = append(causes, err)
		}
	}
	return causes
}

// Wording is an error in the words of one front end. It survives a JSON round trip.
type Wording struct {
	Cause string `json:"cause"`
	Fix   string `json:"fix,omitempty"`
	// NamesFlag says that the text still mentions a command-line flag, because the front end has no name of its own for
	// that setting.
	NamesFlag bool `json:"names_flag,omitempty"`
}

// Error gives the cause and the fix on one line.
func (w Wording) Error() string { return joined(w.Cause, w.Fix) }

// Word returns the cause and the fix of an error, with each [Term] replaced by its entry in `words`.
//
// If a [Problem] is wrapped in an error with a different message, as by fmt.Errorf, Word returns that message as the
// cause, with no fix. It does not look inside, because the outer error may hide some of the text on purpose. An error
// from [Errorf] is the exception.
func Word(err error, words map[Term]string) Wording {
	switch err := err.(type) { //nolint:errorlint // each wrapper is looked at in turn
	case Wording:
		return err
	case *phrase:
		return err.word(words)
	case *Problem:
		cause, fix := err.cause.word(words), err.fix.word(words)
		return Wording{cause.Cause, joined(cause.Fix, fix.Error()), cause.NamesFlag || fix.NamesFlag}
	}
	if inner := errors.Unwrap(err); inner != nil && inner.Error() == err.Error() {
		return Word(inner, words)
	}
	return Wording{Cause: err.Error()}
}

func (p *phrase) word(words map[Term]string) Wording {
	w := Wording{NamesFlag: strings.Contains(" "+p.format, " --")}
	args := slices.Clone(p.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Term:
			if words[arg] != "" {
				args[i] = words[arg]
			} else if strings.HasPrefix(string(arg), "-") {
				w.NamesFlag = true
			}
		case error:
			inner := Word(arg, words)
			args[i] = inner.Cause
			w.Fix = joined(w.Fix, inner.Fix)
			w.NamesFlag = w.NamesFlag || inner.NamesFlag
		}
	}
	w.Cause = fmt.Sprintf(p.format, args...)
	return w
}

// joined puts two clauses on one line. Either may be empty.
func joined(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}

// BlockedError marks an error after which the loop cannot go on without a person.
type BlockedError struct{ Err error }

// Block marks err as a [BlockedError].
func Block(err error) error { return &BlockedError{err} }

func (e *BlockedError) Error() string { return e.Err.Error() }

func (e *BlockedError) Unwrap() error { return e.Err }

// FaultError marks a failure of the machine that may go away, so the step is tried again. It blocks the loop once
// [FaultPause] allows no further retry.
type FaultError struct{ Err error }

// Fault marks err as a [FaultError].
func Fault(err error) error { return &FaultError{Block(err)} }

func (e *FaultError) Error() string { return e.Err.Error() }

func (e *FaultError) Unwrap() error { return e.Err }

// StopCause is the error with which work on a loop stops because the loop is ending.
type StopCause struct{ End End }

func (e *StopCause) Error() string {
	return "the loop is " + string(e.End.Status) + ": " + e.End.Reason
}
