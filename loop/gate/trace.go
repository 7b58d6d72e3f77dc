package gate

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"ralph/loop"
)

// Scripts returns the project's scripts that gates run, directly or through
// make or package.json. It leaves out what a test runner is given, and programs
// that look like the product itself: the agent has to be able to change those.
func Scripts(fsys fs.FS, gates []loop.Gate) []string {
	return slices.Sorted(maps.Keys(trace(fsys, gates).scripts))
}

// AllScripts is Scripts, with the scripts that those run in their turn. Of these it leaves out the ones that may be the
// product: a script whose output is kept or examined, or that is sourced, unless its name says that it is a check.
func AllScripts(fsys fs.FS, gates []loop.Gate) []string {
	t := trace(fsys, gates)
	t.nested = true
	for followed := map[string]bool{}; len(followed) < len(t.scripts); {
		for _, script := range slices.Sorted(maps.Keys(t.scripts)) {
			if !followed[script] {
				followed[script] = true
				t.follow(script)
			}
		}
	}
	return slices.Sorted(maps.Keys(t.scripts))
}

// follow traces a shell script. Its paths may start at the root or, as with "$(dirname "$0")/unit.sh", at its own folder.
func (t *tracer) follow(script string) {
	text := read(t.fsys, script)
	t.shell(text, ".")
	t.shell(ownFolder().ReplaceAllString(text, ".${1}/"), path.Dir(script))
}

// ownFolder matches an expansion at the start of a path.
var ownFolder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\$\(dirname [^()]*\)|\$\{[^{}]*\}|\$\w+)("?)/`)
})

// maxTraced bounds the shell commands that one trace parses.
const maxTraced = 2000

// A tracer follows shell commands to the files that they run. It runs nothing.
type tracer struct {
	fsys        fs.FS
	scripts     map[string]bool
	definitions map[Definition]string
	makefiles   map[string]*makefile
	// programs holds the first word of each command, other than a shell that runs a script of the project.
	programs []string
	traced   int
	// nested is set while the tracer reads the scripts themselves.
	nested bool
}

func trace(fsys fs.FS, gates []loop.Gate) *tracer {
	t := &tracer{fsys: fsys, scripts: map[string]bool{}, definitions: map[Definition]string{}, makefiles: map[string]*makefile{}}
	for _, gate := range gates {
		t.shell(gate.Command, ".")
	}
	return t
}

// A place is where a command runs. Its output is examined if it is piped or captured.
type place struct {
	dir      string
	examined bool
}

func (t *tracer) shell(command, dir string) {
	if t.traced++; t.traced > maxTraced || len(command) > maxLine {
		return
	}
	if file, err := syntax.NewParser().Parse(strings.NewReader(command), ""); err == nil {
		t.walk(file, place{dir: dir})
	}
}

// walk follows the commands below root. A cd among them lasts until root ends.
func (t *tracer) walk(root syntax.Node, at place) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == root {
			return true
		}
		switch node := node.(type) {
		case *syntax.Subshell:
			t.walk(node, at)
			return false
		case *syntax.CmdSubst, *syntax.ProcSubst:
			t.walk(node, place{at.dir, true})
			return false
		case *syntax.Stmt:
			if t.nested && slices.ContainsFunc(node.Redirs, keepsOutput) {
				t.walk(node, place{at.dir, true})
				return false
			}
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
				t.walk(node, place{at.dir, true})
				return false
			}
		case *syntax.CallExpr:
			args := make([]string, len(node.Args))
			for i, word := range node.Args {
				args[i] = literal(word.Parts)
			}
			if len(args) > 1 && args[0] == "cd" {
				at.dir = join(at.dir, args[len(args)-1])
			}
			t.call(args, at)
		}
		return true
	})
}

func keepsOutput(r *syntax.Redirect) bool {
	return r.Op == syntax.RdrOut && r.N == nil && literal(r.Word.Parts) != "/dev/null"
}

// unknown stands for a part of a word that only running it would tell. No file has it in its name.
const unknown = "\x00"

func literal(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\ `, " "))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(literal(part.Parts))
		case *syntax.ParamExp:
			if part.Param != nil && part.Param.Value == "PWD" {
				text.WriteString(".")
			} else {
				text.WriteString(unknown)
			}
		default:
			text.WriteString(unknown)
		}
	}
	return text.String()
}

// join is path.Join, but an absolute name leads out of the project.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

// operands drops the options with which args starts. Those in valued take a value.
func operands(args []string, valued ...string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "=")) {
		if slices.Contains(valued, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// option returns the value of the first of the named options that args has.
func option(args []string, names ...string) string {
	for i, arg := range args {
		if name, value, joined := strings.Cut(arg, "="); joined && slices.Contains(names, name) {
			return value
		} else if slices.Contains(names, arg) && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

func (t *tracer) call(args []string, at place) {
	if len(args) == 0 {
		return
	}
	program, rest := args[0], args[1:]
	t.noteProgram(args, at)
	if strings.Contains(program, "/") {
		t.run(program, at)
	}
	switch name := strings.TrimRight(path.Base(program), "0123456789."); name {
	case "env", "exec", "command", "time", "nice", "nohup", "npx", "bunx", "xvfb-run", "cross-env":
		t.call(operands(rest, "-u", "-n"), at)
	case "timeout", "uv", "poetry", "pipenv", "bundle": // timeout 60 …, uv run …
		if rest = operands(rest, "-s", "-k"); len(rest) > 1 {
			if rest = operands(rest[1:], "--with"); len(rest) > 0 && path.Ext(rest[0]) == ".py" {
				t.run(rest[0], at)
			}
			t.call(rest, at)
		}
	case "sh", "bash", "dash", "zsh", "ksh", "source", "":
		at.examined = at.examined || t.nested && (name == "source" || name == "")
		inline := len(rest) > 1 && strings.HasPrefix(rest[0], "-") && strings.HasSuffix(rest[0], "c")
		if rest = operands(rest, "-o", "-eo", "-euo"); inline && len(rest) > 0 {
			t.shell(rest[0], at.dir)
		} else if len(rest) > 0 {
			t.runShell(rest[0], at)
		}
	case "python", "node", "ruby", "perl", "php", "tsx", "ts-node", "deno", "go":
		t.interpret(name, rest, at)
	case "make", "gmake":
		t.make(rest, at.dir)
	case "npm", "pnpm", "yarn", "bun":
		t.packageManager(name, rest, at)
	}
}

func (t *tracer) interpret(name string, args []string, at place) {
	if name == "go" || name == "deno" {
		if len(args) == 0 || args[0] != "run" {
			return
		}
		args = args[1:]
	}
	files := operands(args, "-W", "-X", "-r", "--require", "--import")
	isRunner := func(arg string) bool { return slices.Contains([]string{"-m", "-c", "-e", "--test"}, arg) }
	if len(files) > 0 && !slices.ContainsFunc(args[:len(args)-len(files)], isRunner) {
		t.run(files[0], at)
	}
}

// run notes a file that is run as a program, unless it is a binary or may be the product.
func (t *tracer) run(name string, at place) {
	text := read(t.fsys, join(at.dir, name))
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case strings.Contains(text, "\x00"):
	case path.Ext(name) == ".sh" || strings.HasPrefix(first, "#!") && strings.Contains(first+" ", "sh "):
		t.runShell(name, at)
	default:
		t.runShell(name, place{at.dir, true})
	}
}

func (t *tracer) runShell(name string, at place) {
	if file := join(at.dir, name); exists(t.fsys, file) && (!at.examined || namedAsCheck(file)) && !isInstalled(file) {
		t.scripts[file] = true
	}
}

func namedAsCheck(file string) bool {
	words := strings.FieldsFunc(strings.ToLower(file), func(r rune) bool { return r < 'a' || r > 'z' })
	return len(words) > 0 && words[0] != "src" && words[0] != "lib" && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{
			"test", "tests", "runtests", "check", "checks", "verify", "validate", "lint", "ci", "gate", "smoke", "acceptance", "spec", "grade",
			"assert", "asserts",
		}, word)
	})
}

func isInstalled(file string) bool {
	return slices.ContainsFunc(strings.Split(file, "/"), func(dir string) bool {
		return dir == "node_modules" || dir == ".venv" || dir == "venv"
	})
}
