package gate

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/loop"
	"ralph/loop/lazy"
)

// traceScript traces the commands in a shell script. Paths in the script may start at the project's root or, as in
// "$(dirname "$0")/unit.sh", at the script's own folder, so both are tried.
func (t *tracer) traceScript(script string) {
	text := readText(t.fsys, script)
	t.traceShell(text, ".")
	t.traceShell(folderExpansion().ReplaceAllString(text, ".${1}/"), path.Dir(script))
}

// folderExpansion matches a shell expansion that is followed by a slash, and so probably stands for a folder.
var folderExpansion = lazy.Regexp(`(?:\$\(dirname [^()]*\)|\$\{[^{}]*\}|\$\w+)("?)/`)

// maxTraced limits how many pieces of shell text one tracer parses.
const maxTraced = 2000

// A tracer follows shell commands to the files that they run. It only parses the commands, and never runs them.
type tracer struct {
	fsys        fs.FS
	scripts     map[string]bool
	definitions map[Definition]string
	makefiles   map[string]*makefile
	// programs holds the first word of each command, except for commands that only run a shell script of the project.
	programs []string
	// traced counts the pieces of shell text that the tracer has been asked to parse.
	traced int
	// insideScripts is true once the tracer has gone on from the gates' commands to the text of their scripts.
	insideScripts bool
}

func trace(fsys fs.FS, gates []loop.Gate) *tracer {
	t := &tracer{
		fsys:        fsys,
		scripts:     map[string]bool{},
		definitions: map[Definition]string{},
		makefiles:   map[string]*makefile{},
	}
	for _, gate := range gates {
		t.traceShell(gate.Command, ".")
	}
	return t
}

// A location says where a command runs and what becomes of its output.
type location struct {
	dir string
	// outputExamined is true if the command's output is piped or captured. That suggests that the gate is testing the
	// command, so the agent may need to change the command's file.
	outputExamined bool
}

// examined returns the same location, for a command whose output is piped or captured.
func (at location) examined() location { return location{dir: at.dir, outputExamined: true} }

func (t *tracer) traceShell(command, dir string) {
	t.traced++
	if t.traced > maxTraced || len(command) > maxLine {
		return
	}
	if file, err := syntax.NewParser().Parse(strings.NewReader(command), ""); err == nil {
		t.walk(file, location{dir: dir})
	}
}

// walk traces the shell commands inside the syntax node `root`. If one of them is `cd`, the later commands in that node
// are traced in the new folder.
func (t *tracer) walk(root syntax.Node, at location) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == root {
			return true
		}
		switch node := node.(type) {
		case *syntax.Subshell:
			t.walk(node, at)
			return false
		case *syntax.CmdSubst, *syntax.ProcSubst:
			t.walk(node, at.examined())
			return false
		case *syntax.Stmt:
			if t.insideScripts && slices.ContainsFunc(node.Redirs, savesOutput) {
				t.walk(node, at.examined())
				return false
			}
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
				t.walk(node, at.examined())
				return false
			}
		case *syntax.CallExpr:
			args := make([]string, len(node.Args))
			for i, word := range node.Args {
				args[i] = wordText(word.Parts)
			}
			if len(args) > 1 && args[0] == "cd" {
				at.dir = join(at.dir, args[len(args)-1])
			}
			t.traceCall(args, at)
		}
		return true
	})
}

func savesOutput(r *syntax.Redirect) bool {
	return r.Op == syntax.RdrOut && r.N == nil && wordText(r.Word.Parts) != "/dev/null"
}

// traceCall traces one simple command, given as its words.
func (t *tracer) traceCall(args []string, at location) {
	if len(args) == 0 {
		return
	}
	program, rest := args[0], args[1:]
	t.noteProgram(args, at)
	if strings.Contains(program, "/") {
		t.noteExecutable(program, at)
	}

	// The switch goes by the program's name without a version, so "python3.12" becomes "python". The same trimming
	// turns the shell's "." command into "".
	switch name := strings.TrimRight(path.Base(program), "0123456789."); name {
	case "env", "exec", "command", "time", "nice", "nohup", "npx", "bunx", "xvfb-run", "cross-env":
		t.traceCall(operands(rest, "-u", "-n"), at)
	case "timeout", "uv", "poetry", "pipenv", "bundle":
		t.traceWrapper(rest, at)
	case "sh", "bash", "dash", "zsh", "ksh":
		t.traceShellCall(rest, at)
	case "source", "":
		// A file that a gate's script loads with `source` may be the code under test. Setting outputExamined keeps the
		// file from being recorded as one of the gate's scripts, unless it is named like a check.
		at.outputExamined = at.outputExamined || t.insideScripts
		t.traceShellCall(rest, at)
	case "python", "node", "ruby", "perl", "php", "tsx", "ts-node", "deno", "go":
		t.traceInterpreter(name, rest, at)
	case "make", "gmake":
		t.traceMake(rest, at.dir)
	case "npm", "pnpm", "yarn", "bun":
		t.tracePackageManager(name, rest, at)
	}
}

// traceWrapper traces COMMAND in a call such as "timeout 60 COMMAND" or "uv run COMMAND". It skips the wrapper's
// options and the one word that comes before COMMAND.
func (t *tracer) traceWrapper(args []string, at location) {
	args = operands(args, "-s", "-k")
	if len(args) < 2 {
		return
	}
	command := operands(args[1:], "--with")
	if len(command) > 0 && path.Ext(command[0]) == ".py" {
		t.noteExecutable(command[0], at)
	}
	t.traceCall(command, at)
}

// traceShellCall traces the arguments of a shell, which are either -c with a command or the name of a script.
func (t *tracer) traceShellCall(args []string, at location) {
	rest := operands(args, "-o", "-eo", "-euo")
	options := args[:len(args)-len(rest)]
	// The option -c may stand among other short options, as in -lc or -ce.
	isInline := func(option string) bool {
		return strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--") && strings.Contains(option, "c")
	}
	switch {
	case len(rest) == 0:
	case slices.ContainsFunc(options, isInline):
		t.traceShell(rest[0], at.dir)
	default:
		t.noteScript(rest[0], at)
	}
}

// traceInterpreter handles a call of an interpreter such as python or node, and passes the file that the interpreter
// runs to noteExecutable. It does nothing if the call runs a module, inline code or the interpreter's own test runner.
func (t *tracer) traceInterpreter(name string, args []string, at location) {
	if name == "go" || name == "deno" {
		if len(args) == 0 || args[0] != "run" {
			return
		}
		args = args[1:]
	}
	files := operands(args, "-W", "-X", "-r", "--require", "--import")
	isRunner := func(arg string) bool { return slices.Contains([]string{"-m", "-c", "-e", "--test"}, arg) }
	if len(files) > 0 && !slices.ContainsFunc(args[:len(args)-len(files)], isRunner) {
		t.noteExecutable(files[0], at)
	}
}

// noteExecutable is called for a file that a gate runs, and passes the file to noteScript unless it is a binary. A
// script that is not a shell script may be the code under test. So it is recorded as a part of the gate only if its
// path has a word such as "test" or "lint" in it.
func (t *tracer) noteExecutable(name string, at location) {
	text := readText(t.fsys, join(at.dir, name))
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case strings.Contains(text, "\x00"):
	case path.Ext(name) == ".sh" || strings.HasPrefix(first, "#!") && strings.Contains(first+" ", "sh "):
		t.noteScript(name, at)
	default:
		t.noteScript(name, at.examined())
	}
}

// noteScript records a project file as one of the gate's scripts, unless the file belongs to an installed dependency. A
// file whose output is piped or captured may be the code under test. So it is recorded only if its path has a word such
// as "test" or "lint" in it.
func (t *tracer) noteScript(name string, at location) {
	file := join(at.dir, name)
	if exists(t.fsys, file) && (!at.outputExamined || namedAsCheck(file)) && !isInstalled(file) {
		t.scripts[file] = true
	}
}

// namedAsCheck reports whether a path has a word such as "test" or "lint" in it. It reports false for a path whose
// first word is "src" or "lib".
func namedAsCheck(file string) bool {
	words := strings.FieldsFunc(strings.ToLower(file), func(r rune) bool { return r < 'a' || r > 'z' })
	if len(words) == 0 || words[0] == "src" || words[0] == "lib" {
		return false
	}
	checkWords := []string{
		"test", "tests", "runtests", "check", "checks", "verify", "validate", "lint", "ci", "gate", "smoke",
		"acceptance", "spec", "grade", "assert", "asserts",
	}
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(checkWords, word) })
}

func isInstalled(file string) bool {
	return slices.ContainsFunc(strings.Split(file, "/"), func(dir string) bool {
		return dir == "node_modules" || dir == ".venv" || dir == "venv"
	})
}
