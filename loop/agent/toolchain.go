package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchain describes the programs of one language or build system. A project uses a toolchain if the project has one
// of its manifests, or if a gate runs one of its programs.
type toolchain struct {
	// manifests holds patterns for file names, separated by spaces.
	manifests string
	// programs holds names of programs, separated by spaces.
	programs string
	// commands holds the first words of the commands that build, test, lint, format and install dependencies. A command
	// that publishes must not be listed.
	commands []string
}

// usualTargets are the usual names of the scripts and make targets that build and check a project.
const usualTargets = "build test check lint format fmt typecheck"

const pythonTools = "pytest ruff black isort flake8 mypy pyright"

func toolchains() []toolchain {
	return []toolchain{
		{"go.mod go.work", "go", slices.Concat(
			subcommands("go", "build test vet fmt generate get mod list doc"),
			strings.Fields("gofmt goimports gofumpt golangci-lint staticcheck"),
		)},
		{"package.json", "npm npx node", nodeCommands("npm", "install i ci uninstall ls test")},
		{"pnpm-lock.yaml", "pnpm", nodeCommands("pnpm", "install add remove "+usualTargets)},
		{"yarn.lock", "yarn", nodeCommands("yarn", "install add remove "+usualTargets)},
		{"bun.lock bun.lockb", "bun", nodeCommands("bun", "install add remove test")},
		{"deno.json deno.jsonc", "deno", subcommands("deno", "install add remove test check lint fmt")},
		{"Cargo.toml", "cargo", slices.Concat(
			subcommands("cargo", "build check test clippy fmt add remove fetch"),
			[]string{"rustfmt"},
		)},
		{"pyproject.toml setup.py requirements*.txt", "pytest", slices.Concat(
			strings.Fields(pythonTools),
			subcommands("python3 -m", "venv unittest pytest"),
			subcommands("python -m", "venv unittest pytest"),
			subcommands(".venv/bin/python -m", pythonTools),
			// Only the virtual environment's pip is allowed, because any other pip would change the user's own Python.
			[]string{".venv/bin/pip install"},
		)},
		{"uv.lock", "uv", slices.Concat(
			subcommands("uv", "sync lock add remove"),
			subcommands("uv run", pythonTools),
		)},
		{"poetry.lock", "poetry", slices.Concat(
			subcommands("poetry", "install lock add remove"),
			subcommands("poetry run", pythonTools),
		)},
		{"Gemfile", "bundle", slices.Concat(
			subcommands("bundle", "install add remove"),
			subcommands("bundle exec", "rspec rubocop"),
		)},
		{"composer.json", "composer", slices.Concat(
			subcommands("composer", "install require remove test lint"),
			[]string{"vendor/bin/phpunit"},
		)},
		{"mix.exs", "mix", subcommands("mix", "deps.get compile test format credo")},
		{"pom.xml", "mvn ./mvnw", slices.Concat(
			subcommands("mvn", "compile test package verify"),
			subcommands("./mvnw", "compile test package verify"),
		)},
		{"build.gradle build.gradle.kts", "gradle ./gradlew", slices.Concat(
			subcommands("gradle", "assemble build test check"),
			subcommands("./gradlew", "assemble build test check"),
		)},
		{"*.sln *.slnx *.csproj *.fsproj", "dotnet", subcommands("dotnet", "restore add build test format")},
		{"Package.swift", "swift", subcommands("swift", "build test format")},
		{"CMakeLists.txt", "cmake ctest", []string{"cmake -S", "cmake -B", "cmake --build", "ctest", "clang-format"}},
		{"Makefile makefile GNUmakefile", "make", subcommands("make", usualTargets)},
		{"justfile Justfile", "just", subcommands("just", usualTargets)},
	}
}

// nodeCommands returns the commands that an agent may run in a Node project with the given package manager. The
// parameter `verbs` lists the manager's allowed subcommands, separated by spaces.
func nodeCommands(manager, verbs string) []string {
	return slices.Concat(
		subcommands(manager, verbs),
		subcommands(manager+" run", usualTargets),
		subcommands("npx", "tsc eslint prettier biome vitest jest"),
		[]string{"node --test"},
	)
}

// subcommands splits words at spaces, and puts prefix before each word. For example, "go" and "build test" give "go
// build" and "go test".
func subcommands(prefix, words string) []string {
	var commands []string
	for word := range strings.FieldsSeq(words) {
		commands = append(commands, prefix+" "+word)
	}
	return commands
}

// toolchainCommands returns the commands of each toolchain that the project uses. A toolchain is in use if one of its
// manifests is found in the folders `dirs` or their direct subfolders, or if one of the commands in `gates` runs one of
// its programs.
func toolchainCommands(dirs, gates []string) []string {
	files := fileNames(dirs)
	var commands []string
	for _, t := range toolchains() {
		if slices.ContainsFunc(files, t.isManifest) || slices.ContainsFunc(gates, t.isRunBy) {
			commands = append(commands, t.commands...)
		}
	}
	return append(commands, scriptCommands(dirs, commands)...)
}

func (t toolchain) isManifest(name string) bool {
	return slices.ContainsFunc(strings.Fields(t.manifests), func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}

func (t toolchain) isRunBy(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	return slices.Contains(strings.Fields(t.programs), program)
}

// fileNames returns the names of the entries in the given folders and in their direct subfolders. The subfolders are
// included because a project may keep its packages there, each with a manifest of its own. Hidden subfolders and
// node_modules are not searched.
func fileNames(dirs []string) []string {
	var names []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
			if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" {
				continue
			}
			below, _ := os.ReadDir(filepath.Join(dir, entry.Name()))
			for _, file := range below[:min(len(below), maxTracked)] {
				names = append(names, file.Name())
			}
		}
	}
	return names
}

// scriptCommands finds the scripts in package.json whose names extend the name of an allowed script, and returns the
// commands that run them. For example, it returns "npm run lint:fix" if `allowed` holds "npm run lint".
func scriptCommands(dirs, allowed []string) []string {
	// A script is allowed only if its name consists of these characters, because other characters could have a special
	// meaning in a CLI's permission rules.
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_"
	var commands []string
	for _, dir := range dirs {
		for script := range readJSON(filepath.Join(dir, "package.json")).get("scripts").fields() {
			end := strings.IndexAny(script, ":-_")
			if end < 0 || strings.Trim(script, plain) != "" || len(commands) >= maxTracked {
				continue
			}
			for _, runner := range []string{"npm run ", "pnpm run ", "pnpm ", "yarn run ", "yarn ", "bun run "} {
				if slices.Contains(allowed, runner+script[:end]) {
					commands = append(commands, runner+script)
				}
			}
		}
	}
	return commands
}
