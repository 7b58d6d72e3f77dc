package workspace

import (
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/store"
)

// SetupFailed returns the error to report when the user's set-up command fails on files that no agent has changed.
func SetupFailed(l *store.Loop, result loop.GateResult) error {
	return loop.Fault(loop.Problemf("the set-up of a workspace, %s", result).
		Fix("see %s and correct [parallel] setup", l.Project.Shown(result.Log)))
}

// IsManifest reports whether the path `name` is that of a file which lists a project's dependencies, such as go.mod or
// a lock file.
func IsManifest(name string) bool {
	base := path.Base(name)
	return path.Ext(base) == ".lock" || strings.HasPrefix(base, "requirements") && path.Ext(base) == ".txt" ||
		slices.Contains([]string{
			"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml",
			"bun.lockb", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "go.mod", "go.sum", "go.work",
			"Cargo.toml", "Gemfile", "composer.json", "pom.xml", "build.gradle", "build.gradle.kts", "mix.exs",
		}, base)
}

// installer is a command that installs dependencies, together with the files which show that a project uses that
// command.
type installer struct {
	// files must all exist in the project for the command to apply.
	files   []string
	command string
}

// installers returns one list of install commands for each ecosystem, in order of preference. Each command installs the
// versions in the project's lock file, if there is one. Set isBare for a machine that has never built the project. The
// result then also has commands that a developer's machine would not need, such as `go mod download`.
func installers(isBare bool) [][]installer {
	const npm = "npm install --no-save --no-audit --no-fund"
	const pip = " -m pip install --requirement requirements.txt"
	node := []installer{
		{[]string{"pnpm-lock.yaml"}, "pnpm install --frozen-lockfile --config.confirmModulesPurge=false"},
		{[]string{"yarn.lock", ".yarnrc.yml"}, "yarn install --immutable"},
		{[]string{"yarn.lock"}, "yarn install --frozen-lockfile"},
		{[]string{"bun.lock"}, "bun install --frozen-lockfile"},
		{[]string{"bun.lockb"}, "bun install --frozen-lockfile"},
		{[]string{"package-lock.json"}, npm},
		{[]string{"package.json", "node_modules"}, npm},
	}
	python := []installer{
		{[]string{"uv.lock"}, "uv sync --frozen --inexact"},
		{[]string{"poetry.lock", ".venv"}, "poetry install --no-interaction"},
		{[]string{"requirements.txt", ".venv/bin/python"}, ".venv/bin/python" + pip},
		{[]string{"requirements.txt", "venv/bin/python"}, "venv/bin/python" + pip},
	}
	php := []installer{{[]string{"composer.lock"}, "composer install --no-interaction"}}
	if !isBare {
		return [][]installer{node, python, php}
	}
	return [][]installer{
		append(node, installer{[]string{"package.json"}, npm}),
		append(python,
			installer{[]string{"poetry.lock"}, "poetry install --no-interaction"},
			installer{[]string{"requirements.txt"}, "python3" + pip}),
		php,
		{{[]string{"go.mod"}, "go mod download"}},
		{{[]string{"Cargo.lock"}, "cargo fetch --locked"}, {[]string{"Cargo.toml"}, "cargo fetch"}},
		{{[]string{"Gemfile"}, "bundle install"}},
		{{[]string{"pom.xml"}, "mvn --batch-mode --quiet dependency:go-offline"}},
	}
}

// Installers returns the commands that install the dependencies of the project in the folder `tree`, one for each
// ecosystem. The parameter isBare says that the machine has never built the project.
func Installers(tree folder.Folder, isBare bool) []string {
	var commands []string
	for _, ecosystem := range installers(isBare) {
		first := slices.IndexFunc(ecosystem, func(i installer) bool {
			return !slices.ContainsFunc(i.files, func(name string) bool { return !tree.Has(name) })
		})
		if first >= 0 {
			commands = append(commands, ecosystem[first].command)
		}
	}
	return commands
}
