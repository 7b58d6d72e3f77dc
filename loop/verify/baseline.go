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

// Baseline is the gates' first result on a copy of the project, and what that shows about the copy.
type Baseline struct {
	Gates []loop.GateResult
	// Built lists the binary files that the gates left and that git does not ignore.
	Built []string
	// WhyGatesInPlace says why the gates cannot run in a copy. If it is set, Gates must not be used.
	WhyGatesInPlace string
	// Sign says why the gates seem to read the project's own folder from the copy. It is empty if they do not.
	Sign string
	// NoTestNames is as in [loop.Check].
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
	// No gate of a sandboxed loop can reach the project's own folder.
	isSandboxed := s.Contract.Sandboxed
	var suspects []loop.GateResult
	if !isSandboxed {
		if why := NamesProject(project.Files(), s.Contract, files.List.Tasks); why != "" {
			return Baseline{WhyGatesInPlace: why}, nil
		}
		// The probe comes first, so that the checkout is filled once and what the gates build stays up to date.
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
	// The sandbox may have been set up for an earlier commit, and generated code may be stale.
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

// workFS returns the folder that the gates run in.
func workFS(project folder.Folder, c loop.Contract) fs.FS {
	return folder.Folder(project.Path(c.Goal.Dir))
}

// NamesProject describes a command that names the project's own folder, or a place beside it, and so would not work in
// a copy. It returns "" if there is no such command.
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

// placeBeside returns a relative path in a command that leads out of the project. From a copy, it would lead nowhere.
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

// rerunWithoutNames runs each red gate again without asking its test runner to name every test. If one then passes,
// being asked breaks its tests. It then reports true, and returns the results of all gates without asking.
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

// words splits shell text into words that may be paths. It leaves out comments, and replaces variables by their values,
// except for those that have another value where the command runs.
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

// compare runs each gate that is red in the copy in the project's own folder too. If the results differ, the set-up and
// the gates run once more in the copy. It returns the copy's latest results, and describes any difference that remains.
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
	// A long output is cut, and the lengths of the paths in it decide where. So its failures cannot be counted.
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
