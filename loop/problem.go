package loop

import (
	"fmt"
	"slices"
)

// Term is a command or a setting that an error names. Its value is the command line's word for it,
// and another front end may have its own.
type Term string

// The terms that more than one front end can act on.
const (
	TermStart    Term = "`ralph run` or `ralph start`"
	TermStatus   Term = "`ralph status`"
	TermWatch    Term = "`ralph watch`"
	TermCancel   Term = "`ralph cancel`"
	TermResume   Term = "`ralph resume`"
	TermPrompt   Term = "`ralph prompt`"
	TermTasks    Term = "--tasks"
	TermProject  Term = "-C"
	TermLoop     Term = "--loop"
	TermParallel Term = "--parallel"
	TermSandbox  Term = "--sandbox"
	TermModel    Term = "--model"
	TermMaxCost  Term = "--max-cost"
	TermPromise  Term = "--completion-promise"
)

// Problem is an error that a person or an agent can act on. It has a cause and a fix, which may both name a [Term].
type Problem struct{ cause, fix phrase }

// phrase is a format for fmt, with its arguments.
type phrase struct {
	format string
	args   []any
}

// Problemf begins a problem with its cause. The problem wraps each error among args.
func Problemf(format string, args ...any) *Problem { return &Problem{cause: phrase{format, args}} }

// Fix says what to do about the problem.
func (p *Problem) Fix(format string, args ...any) error {
	return &Problem{p.cause, phrase{format, args}}
}

// Error words the problem for the command line.
func (p *Problem) Error() string { return p.Worded(nil) }

// Worded gives the cause and the fix on one line, with each term as words has it, if it has it.
func (p *Problem) Worded(words map[Term]string) string {
	return p.cause.worded(words) + "; " + p.fix.worded(words)
}

func (p phrase) worded(words map[Term]string) string {
	args := slices.Clone(p.args)
	for i, arg := range args {
		if term, ok := arg.(Term); ok && words[term] != "" {
			args[i] = words[term]
		}
	}
	return fmt.Sprintf(p.format, args...)
}

// Unwrap returns the errors that the cause was made from.
func (p *Problem) Unwrap() []error {
	var causes []error
	for _, arg := range p.cause.args {
		if err, ok := arg.(error); ok {
			causes = append(causes, err)
		}
	}
	return causes
}

// BlockedError marks an error after which the loop cannot go on without a person.
type BlockedError struct{ Err error }

// Block marks err as a [BlockedError].
func Block(err error) error { return &BlockedError{err} }

func (e *BlockedError) Error() string { return e.Err.Error() }

func (e *BlockedError) Unwrap() error { return e.Err }

// StopCause is the error with which work on a loop stops because the loop is ending.
type StopCause struct{ End End }

func (e *StopCause) Error() string {
	return "the loop is " + string(e.End.Status) + ": " + e.End.Reason
}
