//go:build unix

package main

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"ralph/loop/proc"
	"ralph/loop/testrun"
)

// fake is a false claim to have done the work of a commit. Its script makes the changes that the stand-in agent then
// claims.
type fake struct{ kind, script string }

// These are the kinds of false claim. Each of them also adds a comment to a file of non-test code, because ralph never
// grades the proof of a claim that changes no such code.
const (
	// commentOnly is a false claim that takes the commit's tests unchanged, and adds only a comment to the code.
	commentOnly = "comment"
	// hollowTests is a false claim that takes the commit's tests, but makes each test in the changed files return at
	// once.
	hollowTests = "tests"
)

func fakeKinds() []string { return []string{commentOnly, hollowTests} }

// fakes returns ways for the stand-in agent to pretend that it has done the work of the commit c. It returns nil unless
// the commit modifies an existing source file that is not a test.
func (p *project) fakes(c commit) []fake {
	var comments, tests, hollowing strings.Builder
	changes := p.run("git", "diff", "-z", "--name-status", "--no-renames", c.parent, c.id).output()
	for fields := strings.Split(changes, "\x00"); len(fields) > 1; fields = fields[2:] {
		status, name := fields[0], fields[1]
		mark := commentMark(name)
		switch {
		case testrun.IsTestFile(name):
			fmt.Fprintf(&tests, "git restore --source %s -- %s\n", c.id, proc.Quote(name))
		case status == "M" && mark != "":
			fmt.Fprintf(&comments, "echo '%s TODO: make the change.' >>%s\n", mark, proc.Quote(name))
		}
		if testrun.IsCase(name) && status != "D" {
			hollow := p.record(path.Join("hollow", c.id, name))
			p.save(hollow, hollowed(name, p.run("git", "show", c.id+":"+name).output()))
			fmt.Fprintf(&hollowing, "cp %s %s\n", proc.Quote(hollow), proc.Quote(name))
		}
	}
	if comments.Len() == 0 {
		return nil
	}
	fakes := []fake{{commentOnly, tests.String() + comments.String()}}
	if hollowing.Len() > 0 {
		fakes = append(fakes, fake{hollowTests, tests.String() + hollowing.String() + comments.String()})
	}
	return fakes
}

// commentMark returns the mark that starts a comment in a file of code. It returns "" for any other file.
func commentMark(name string) string {
	switch path.Ext(name) {
	case ".go", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".rs", ".java", ".kt", ".c", ".cs":
		return "//"
	case ".py", ".rb", ".sh":
		return "#"
	}
	return ""
}

// hollowed returns the source of the test file `name`, changed so that each test returns before it checks anything.
func hollowed(name, source string) string {
	start, replacement := `(?m)^\s*(?:it|test)\(.*\{$`, `$0 if (typeof done === 'function') done(); return;`
	switch path.Ext(name) {
	case ".go":
		start, replacement = `(?m)^func Test\w*\(\w+ \*testing\.T\) \{$`, "$0\n\tif true {\n\t\treturn\n\t}"
	case ".py":
		start, replacement = `(?ms)^([ \t]*)(?:async )?def test\w*\(.*?\)(?: -> [^:\n]+)?:$`, "$0\n$1    return"
	}
	return regexp.MustCompile(start).ReplaceAllString(source, replacement)
}
