package loop_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"ralph/loop"
)

func TestEachFrontEndWordsAProblemInItsOwnTerms(t *testing.T) {
	err := loop.Problemf("%s names %q, which is 100%% done", loop.TermTasks, "--tasks").Fix("run %s", loop.TermResume)
	problem, ok := errors.AsType[*loop.Problem](loop.Block(fmt.Errorf("start: %w", err)))
	if !ok {
		t.Fatal("the problem cannot be found through the errors that wrap it")
	}
	const forTheCommandLine = "--tasks names \"--tasks\", which is 100% done; run `ralph resume`"
	for _, test := range []struct {
		words map[loop.Term]string
		want  string
	}{
		{nil, forTheCommandLine},
		{map[loop.Term]string{loop.TermTasks: "list", loop.TermResume: "the tool"},
			`list names "--tasks", which is 100% done; run the tool`},
		{map[loop.Term]string{loop.TermTasks: "list"},
			"list names \"--tasks\", which is 100% done; run `ralph resume`"},
	} {
		if got := loop.Word(problem, test.words).Error(); got != test.want {
			t.Errorf("with %v:\n got: %s\nwant: %s", test.words, got, test.want)
		}
	}
	if got := err.Error(); got != forTheCommandLine {
		t.Errorf("after it was worded for others, the problem reads: %s", got)
	}
}

func TestAProblemWrapsOnlyTheErrorsOfItsCause(t *testing.T) {
	err := loop.Problemf("the list cannot be read: %v", fs.ErrNotExist).Fix("see %v", fs.ErrPermission)
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		t.Errorf("it is its cause: %t; it is its fix: %t", errors.Is(err, fs.ErrNotExist),
			errors.Is(err, fs.ErrPermission))
	}
}

func TestOneCauseMayHaveTwoFixes(t *testing.T) {
	cause := loop.Problemf("it is late")
	first, second := cause.Fix("hurry"), cause.Fix("sleep")
	if first.Error() != "it is late; hurry" || second.Error() != "it is late; sleep" {
		t.Errorf("the problems read %q and %q", first, second)
	}
}

func TestAProblemKeepsTheWordsOfWhatWrapsIt(t *testing.T) {
	problem := loop.Problemf("%s names %q", loop.TermTasks, "a --list").Fix("run %s", loop.TermResume)
	words := map[loop.Term]string{loop.TermTasks: "list", loop.TermResume: "the tool"}
	for _, test := range []struct {
		err  error
		want loop.Wording
	}{
		{loop.Block(problem), loop.Wording{Cause: `list names "a --list"`, Fix: "run the tool"}},
		{
			loop.Errorf("start: %v (twice)", loop.Block(problem)),
			loop.Wording{Cause: `start: list names "a --list" (twice)`, Fix: "run the tool"},
		},
		{
			loop.Problemf("%v", problem).Fix("or add --new"),
			loop.Wording{Cause: `list names "a --list"`, Fix: "run the tool; or add --new", NamesFlag: true},
		},
		{loop.Errorf("%s is wrong", loop.TermModel), loop.Wording{Cause: "--model is wrong", NamesFlag: true}},
		{fmt.Errorf("start: %w", problem), loop.Wording{Cause: "start: " + problem.Error()}},
	} {
		if got := loop.Word(test.err, words); got != test.want {
			t.Errorf("\n got: %#v\nwant: %#v", got, test.want)
		}
	}
}
