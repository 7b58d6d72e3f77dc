package verify

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
)

// unrelatedProof returns a doubt if the tests that turned green seem to be about something other than the task. That
// happens when an agent repairs a red test first, and claims the task without having done it.
func (p *prover) unrelatedProof(ctx context.Context, list []loop.Task) ([]string, error) {
	fixed := p.Proof.Fixed
	isTasksOwn := func(check run) bool { return check.Own }
	if p.Proof.Grade != loop.Proven || slices.ContainsFunc(p.turned, isTasksOwn) || namesAny(p.Task, fixed) {
		return nil, nil
	}
	for _, other := range list {
		if other.Mark != loop.Done && namesAny(other, fixed) {
			const format = "%s turned green, but that belongs to task %s"
			return []string{fmt.Sprintf(format, loop.Abbreviate(fixed), other.ID)}, nil
		}
	}
	missing, err := p.missingFiles(ctx)
	if len(missing) == 0 {
		return nil, err
	}
	const format = "%s turned green, but the task is about %s, which does not exist"
	return []string{fmt.Sprintf(format, loop.Abbreviate(fixed), loop.Abbreviate(missing))}, nil
}

// namesAny reports whether a task's text mentions one of the tests, with or without the test's file or package. For a
// test such as TestDouble or test_double, a mention of "double" is enough.
func namesAny(task loop.Task, tests []string) bool {
	text := strings.Join(append([]string{task.Title, task.Body}, task.Verify...), "\n")
	mentions := func(name string) bool {
		// A name with fewer characters than this is ignored, because it could be an ordinary word.
		const shortest = 6
		pattern := regexp.MustCompile(`(?i)(?:^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `(?:$|\W)`)
		return len(name) >= shortest && pattern.MatchString(text)
	}
	return slices.ContainsFunc(tests, func(test string) bool {
		name := ownName(test)
		subject := strings.TrimPrefix(strings.TrimPrefix(name, "Test"), "test_")
		return !strings.HasPrefix(test, "`") && (mentions(name) || mentions(subject))
	})
}

// ownName returns a test's name without its file, its package and the groups that it is in.
func ownName(test string) string {
	for _, separator := range []string{"::", " > "} {
		if at := strings.LastIndex(test, separator); at >= 0 {
			test = test[at+len(separator):]
		}
	}
	// Remove the package from the name of a Go test. Such a name has the form "package TestName", with no other space
	// in it.
	if _, name, _ := strings.Cut(test, " "); strings.HasPrefix(name, "Test") && !strings.Contains(name, " ") {
		return name
	}
	return test
}

// fileInTitle matches the name of a document or a source file in a task's title. A name that ends in .js matches only
// if it has no capital letter, so that a product such as Node.js is not taken for a file.
const fileInTitle = `\b(?:[\w-]+\.(?:md|rst|txt|go|py|rs|rb|java|ts|tsx|jsx|sh|html|css)|[a-z\d_-]+\.js)\b`

// missingFiles returns the files that the task's title names, and that exist neither before nor after the change.
func (p *prover) missingFiles(ctx context.Context) ([]string, error) {
	named := regexp.MustCompile(fileInTitle).FindAllString(p.Task.Title, -1)
	if len(named) == 0 {
		return nil, nil
	}
	files, err := p.git.Trees().Files(ctx, p.Candidate.Tree)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(named, func(name string) bool {
		isNamed := func(file string) bool { return strings.HasSuffix(path.Base(file), name) }
		exists := slices.ContainsFunc(files, func(file repo.File) bool { return isNamed(file.Path) })
		return exists || slices.ContainsFunc(p.Touched.Paths(), isNamed) || isNamed(p.State.Contract.Goal.List)
	}), nil
}
