package verify

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/lazy"
	"ralph/loop/realpath"
	"ralph/loop/testrun"
	"ralph/loop/workspace"
)

// Baseline holds the results of the gates' first run, which is in a copy of the project. It also says whether the gates
// work properly in such a copy.
type Baseline struct {
	Gates []loop.GateResult
	// Built lists the binary files that the gates left and that git does not ignore.
	Built []string
	// WhyGatesInPlace says why the gates cannot run in a copy of the project, and is empty if they can. If it is set,
	// the results in the field Gates are not valid.
	WhyGatesInPlace string
	// Sign describes the evidence that a gate reads the project's own folder even when it runs in the copy. It is empty
	// if there is no such evidence.
	Sign string
	// NoTestNames says that a gate fails if its test runner is asked to print the name of every test, so ralph must not
	// ask for that.
	NoTestNames bool
}

// TakeBaseline runs the gates on a copy of the project, and finds out whether they give the same result there as in the
// project. The project's files must match the checkpoint `at`. A gate runs in the project itself only if it fails in
// the copy.
func (v Verifier) TakeBaseline(ctx context.Context, project workspace.Workspace, at loop.Checkpoint) (Baseline, error) {
	s, files, err := v.Trusted.Current()
	if err != nil {
		return Baseline{}, err
	}
	// A sandboxed loop does not look for gates that read the project's own folder, because its gates cannot reach that
	// folder.
	isSandboxed := s.Contract.Sandboxed
	var suspects []loop.GateResult
	if !isSandboxed {
		if why := NamesProject(project.Files(), s.Contract, files.List.Tasks); why != "" {
			return Baseline{WhyGatesInPlace: why}, nil
		}
		// First run the gates on a tree without the project's code, to find any that read the project's own folder.
		// Doing this after the real run would mean checking out the full tree twice, and would make the gates' build
		// output stale.
		if suspects, err = v.probe(ctx, s, at); err != nil {
			return Baseline{}, err
		}
	}
	checkout, release, err := v.take(ctx, s, outsideTurn(s), at)
	if err != nil {
		return Baseline{}, err
	}
	defer release()
	var b Baseline
	if b.Gates, err = checkout.installAndRun(ctx, workspace.ForBase); err != nil {
		return b, err
	}
	// If a gate fails in a sandbox, run the set-up command and the gates once more. The sandbox may have been set up
	// for an earlier commit, so its generated code may be stale.
	if isSandboxed && !loop.AllGreen(b.Gates) && s.Contract.Parallel.Setup != "" {
		if b.Gates, err = checkout.installAndRun(ctx, workspace.Again); err != nil {
			return b, err
		}
	}
	if b.Gates, b.NoTestNames, err = rerunWithoutNames(ctx, checkout, b.Gates); err != nil {
		return b, err
	}
	s.NoTestNames, checkout.state.NoTestNames = b.NoTestNames, b.NoTestNames
	if !isSandboxed {
		b.Gates, b.WhyGatesInPlace, err = compare(ctx, v.in(project, s, outsideTurn(s)), checkout, b.Gates)
		if err != nil {
			return b, err
		}
		b.Sign = signOfReading(project.Files(), s.Contract, suspects, b.Gates)
	}
	after, err := checkout.ws.Capture(ctx)
	if err == nil {
		checkout.remember(greensOn(v.Loop, s, at), at, b.Gates, after)
	}
	b.Built = slices.DeleteFunc(after.Untracked, func(name string) bool { return !checkout.ws.Files().IsBinary(name) })
	return b, err
}

// workFS returns the folder that the gates run in, which is the contract's working folder within `project`.
func workFS(project folder.Folder, c loop.Contract) fs.FS {
	return folder.Folder(project.Path(c.Goal.Dir))
}

// NamesProject looks for a command that would not work in a copy of the project, because it names a path in the
// project's own folder or beside it. It returns a description of the first such command, or "" if there is none.
func NamesProject(project folder.Folder, c loop.Contract, tasks []loop.Task) string {
	gates := slices.Clone(c.Gates)
	for _, task := range tasks {
		if task.Mark == loop.Open {
			gates = append(gates, loop.GatesOf(task.Verify)...)
		}
	}
	for _, g := range gates {
		for _, word := range words(gate.Text(workFS(project, c), g)) {
			if filepath.IsAbs(word) && folder.Within(realpath.Of(word), string(project)) {
				return fmt.Sprintf("the gate `%s` names %s, in the project's own folder", g.Command, word)
			}
		}
	}
	for _, a := range c.Agents {
		if !c.WorksInPlace() {
			gates = append(gates, loop.Gate{Command: a.Command})
		}
	}
	for _, g := range gates {
		if word := placeBeside(project, c, g.Command); word != "" {
			return fmt.Sprintf("`%s` names %s, which is beside the project's own folder", g.Command, word)
		}
	}
	return ""
}

// placeBeside returns the first relative path in a command that leads to an existing file or folder outside the
// project, or "" if there is none. From a copy of the project, such a path would lead nowhere.
func placeBeside(project folder.Folder, c loop.Contract, command string) string {
	for _, word := range words(command) {
		place := filepath.Join(c.Goal.Dir, word)
		isOutside := !filepath.IsAbs(word) && !filepath.IsLocal(place) && strings.Trim(word, "./") != ""
		if isOutside && folder.Exists(project.Path(place)) {
			return word
		}
	}
	return ""
}

// rerunWithoutNames runs each red gate again, without asking its test runner to print the name of every test. If a gate
// then passes, that request was what broke it. In that case rerunWithoutNames runs all the gates without the request,
// and returns their results and true.
func rerunWithoutNames(ctx context.Context, r runner, gates []loop.GateResult) ([]loop.GateResult, bool, error) {
	r.state.NoTestNames = true
	c := r.state.Contract
	for i, result := range gates {
		g := gateOf(c, result.Command)
		wasAsked := len(testrun.Env(gate.Text(workFS(r.ws.Files(), c), g), r.ws.Environ())) > 0
		if result.Passed || result.TimedOut || !wasAsked {
			continue
		}
		plain, err := r.run(ctx, g, fmt.Sprintf("gate-%d-unasked.log", i+1))
		if err != nil {
			return nil, false, err
		}
		if plain.Passed {
			gates, err = r.runAll(ctx)
			return gates, true, err
		}
	}
	return gates, false, nil
}

var commentLine = lazy.Regexp(`(?m)^\s*#.*$`)

// words splits shell text into words that may be paths. It leaves out comments, and replaces variables by their values.
// Variables such as PWD and PATH are replaced by ".", because they have other values where the command runs.
func words(text string) []string {
	text = commentLine().ReplaceAllString(text, "")
	text = os.Expand(strings.ReplaceAll(text, "~/", "$HOME/"), func(name string) string {
		if slices.Contains([]string{"PWD", "OLDPWD", "PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"}, name) {
			return "."
		}
		return os.Getenv(name)
	})
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`=:;&|<>(),", r) })
}

// compare takes each gate that is red in the copy, and runs it in the project's own folder too. If the two results
// differ, the set-up command and the gates run once more in the copy. compare returns the copy's latest results, and a
// description of any difference that remains.
func compare(
	ctx context.Context, project, checkout runner, gates []loop.GateResult,
) ([]loop.GateResult, string, error) {
	retried := false
	for i := range gates {
		if gates[i].Passed || gates[i].TimedOut {
			continue
		}
		g := gateOf(project.state.Contract, gates[i].Command)
		theirs, err := project.run(ctx, g, fmt.Sprintf("gate-%d-in-project.log", i+1))
		if err != nil {
			return nil, "", err
		}
		if !failAlike(gates[i], theirs) && !retried {
			again, err := checkout.installAndRun(ctx, workspace.Again)
			if err != nil {
				return nil, "", err
			}
			retried = true
			copy(gates, again)
		}
		if !gates[i].Passed && !failAlike(gates[i], theirs) {
			const format = "the gate `%s` fails in a copy in another way than in the project's own folder (see %s)"
			return gates, fmt.Sprintf(format, g.Command, project.loop.Project.Shown(gates[i].Log)), nil
		}
	}
	return gates, "", nil
}

// failAlike reports whether two runs of a gate seem to fail for the same tests.
func failAlike(a, b loop.GateResult) bool {
	if a.Passed != b.Passed || a.ExitCode != b.ExitCode || testCount(a) != testCount(b) {
		return false
	}
	// If either output has been shortened, the numbers of failures are not compared. Where an output is cut depends on
	// the lengths of the paths in it, which differ between the project and its copy.
	isCut := strings.Contains(a.Output+b.Output, " left out …")
	return isCut || countFailures(a.Output) == countFailures(b.Output)
}

func countFailures(output string) int {
	count := 0
	for line := range strings.Lines(output) {
		if testrun.IsFailure(line) {
			count++
		}
	}
	return count
}
