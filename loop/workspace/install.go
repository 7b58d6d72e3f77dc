package workspace

import (
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/store"
)

// SetupFailed is the error for the user's set-up command when it fails on files that no agent has changed.
func SetupFailed(l *store.Loop, result loop.GateResult) error {
	return loop.Fault(loop.Problemf("the set-up of a workspace, %s", result).
		Fix("see %s and mend [parallel] setup", l.Project.Shown(result.Log)))
}

// IsManifest reports whether the file at name says which dependencies a project has.
func IsManifest(name string) bool {
	base := path.Base(name)
	return path.Ext(base) == ".lock" || strings.HasPrefix(base, "requirements") && path.Ext(base) == ".txt" ||
		slices.Contains([]string{
			"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lockb",
			"pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "go.mod", "go.sum", "go.work", "Cargo.toml", "Gemfile",
			"composer.json", "pom.xml", "build.gradle", "build.gradle.kts", "mix.exs",
		}, base)
}
