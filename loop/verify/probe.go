package verify

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tamper"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// probe runs the gates on a copy of the project that has only the tests and what they need to start, and returns the
// results. A gate that stays green without the code may be reading the project's own folder.
func (v Verifier) probe(ctx context.Context, s loop.State, at loop.Checkpoint) ([]loop.GateResult, error) {
	project := v.Loop.Project.Files()
	gates := slices.DeleteFunc(slices.Clone(s.Contract.GatesAt(loop.WhenClaim)), func(g loop.Gate) bool {
		return gate.RunsNoCode(workFS(project, s.Contract), g)
	})
	if len(gates) == 0 {
		return nil, nil
	}
	testsOnly, removed, err := v.withoutCode(ctx, s, at)
	if err != nil || !removed {
		return nil, err
	}
	r, release, err := v.take(ctx, s, outsideTurn(s), testsOnly)
	if err != nil {
		return nil, err
	}
	defer release()
	var results []loop.GateResult
	for i, g := range gates {
		// Limit each gate's time, because it may wait for ever for a server whose code has been removed. A gate that
		// times out is red.
		if g.Timeout == 0 || g.Timeout > probeTimeout {
			g.Timeout = probeTimeout
		}
		result, err := r.run(ctx, g, fmt.Sprintf("gate-%d-without-code.log", i+1))
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

const probeTimeout = 5 * time.Minute

// withoutCode returns a checkpoint with only the tests and what they need. It reports whether it removed any file.
func (v Verifier) withoutCode(ctx context.Context, s loop.State, at loop.Checkpoint) (loop.Checkpoint, bool, error) {
	git, err := v.Loop.Repo(ctx)
	if err != nil {
		return at, false, err
	}
	notWork, err := v.Trusted.NotWork()
	if err != nil {
		return at, false, err
	}
	files, err := git.Trees().Files(ctx, at.Tree)
	if err != nil {
		return at, false, err
	}
	isProtected := protect.Matcher(s.Contract)
	var allTests repo.Changes
	var removed bool
	for _, file := range files {
		name := file.Path
		if file.IsSubmodule() || isTestSupport(name) || isProtected(name) || notWork(name) {
			allTests = append(allTests, repo.Change{Path: name, To: file.Entry})
		} else {
			removed = true
		}
	}
	if at.Tree, err = git.Trees().Apply(ctx, "", allTests); err != nil {
		return at, false, err
	}
	at.Head, err = git.Commits().FromCheckpoint(ctx, loop.Checkpoint{Tree: at.Tree}, "the tests alone")
	at.Tree = at.Head
	return at, removed, err
}

// isTestSupport reports whether a file is a test, a test's data, or something that a test runner needs to start.
func isTestSupport(name string) bool {
	inTests := slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return slices.Contains([]string{"test", "tests", "__tests__", "spec", "e2e", "testdata", "fixtures"}, part)
	})
	isTest := testrun.IsTestFile(name) || tamper.Configures(name)
	return inTests || isTest || workspace.IsManifest(name) || strings.HasPrefix(filepath.Base(name), ".")
}

// signOfReading looks for a gate that seems to read the project's own folder even when it runs in a copy. It returns a
// description of that gate, or "" if there is none.
//
// The parameter `probed` holds the gates' results on a copy from which the code was removed. A gate that passes there
// is suspect if it still ran tests or calls a server. Passing alone proves little, because a linter passes too. It is
// enough only if all the gates passed, and this gate printed the same as in `baseline`.
func signOfReading(project folder.Folder, c loop.Contract, probed, baseline []loop.GateResult) string {
	noneNoticed := loop.AllGreen(probed)
	callsServer := regexp.MustCompile(`localhost|127\.0\.0\.1|compose\b.* exec`)
	for _, result := range probed {
		whole := baseline[slices.IndexFunc(baseline, isOf(result.Command))]
		// If removing the code made a gate fail or run fewer tests, that gate does read the copy of the project. Skip
		// it, and also any gate that is red in the baseline.
		if !result.Passed || !whole.Passed || testCount(result) < testCount(whole) {
			continue
		}
		text := gate.Text(workFS(project, c), gateOf(c, result.Command))
		isUnaffected := noneNoticed && printedAlike(project, result, whole)
		if isUnaffected || testCount(result) > 0 || callsServer.MatchString(text) {
			return fmt.Sprintf("the gate `%s` stays green when all but the tests is removed from the copy, "+
				"so it may be reading the project's own folder", result.Command)
		}
	}
	return ""
}

// printedAlike reports whether two runs of a gate printed the same, apart from numbers such as times. The output
// matters because a compiler that finds no code still passes, but prints that it found none.
func printedAlike(project folder.Folder, a, b loop.GateResult) bool {
	printed := func(result loop.GateResult) string {
		if !filepath.IsAbs(result.Log) {
			result.Log = project.Path(result.Log)
		}
		// The error is ignored, because a gate that printed nothing may have no log.
		log, _ := folder.Folder(filepath.Dir(result.Log)).Read(filepath.Base(result.Log))
		return regexp.MustCompile(`[0-9.]+`).ReplaceAllString(string(log.Data), "0")
	}
	return printed(a) == printed(b)
}

func testCount(result loop.GateResult) int {
	if result.Tests == nil {
		return 0
	}
	return *result.Tests
}
