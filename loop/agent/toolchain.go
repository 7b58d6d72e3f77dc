package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchain is a language's or a build system's programs.
type toolchain struct {
	// files are patterns for the names of its manifests. It is in use if one matches, or if a gate runs a program.
	files, programs string
	// commands begin the commands that build, test, lint, format and install dependencies. None of them publishes.
	commands []string
}

// chores are the usual names of such scripts and targets.
const chores = "build test check lint format fmt typecheck"

func toolchains() []toolchain {
	pythonTools := "pytest ruff black isort flake8 mypy pyright"
	nodeTools := under("npx", "tsc eslint prettier biome vitest jest")
	node := func(manager, verbs string) []string {
		return slices.Concat(under(manager, verbs), under(manager+" run", chores), nodeTools, []string{"node --test"})
	}
	return []toolchain{
		{"go.mod go.work", "go", slices.Concat(under("go", "build test vet fmt generate get mod list doc"),
			strings.Fields("gofmt goimports gofumpt golangci-lint staticcheck"))},
		{"package.json", "npm npx node", node("npm", "install i ci uninstall ls test")},
		{"pnpm-lock.yaml", "pnpm", node("pnpm", "install add remove "+chores)},
		{"yarn.lock", "yarn", node("yarn", "install add remove "+chores)},
		{"bun.lock bun.lockb", "bun", node("bun", "install add remove test")},
		{"deno.json deno.jsonc", "deno", under("deno", "install add remove test check lint fmt")},
		{"Cargo.toml", "cargo", append(under("cargo", "build check test clippy fmt add remove fetch"), "rustfmt")},
		// Outside a virtual environment, pip would change the user's own Python.
		{"pyproject.toml setup.py requirements*.txt", "pytest", slices.Concat(strings.Fields(pythonTools),
			under("python3 -m", "venv unittest pytest"), under("python -m", "venv unittest pytest"),
			under(".venv/bin/python -m", pythonTools), []string{".venv/bin/pip install"})},
		{"uv.lock", "uv", append(under("uv", "sync lock add remove"), under("uv run", pythonTools)...)},
		{"poetry.lock", "poetry", append(under("poetry", "install lock add remove"),
			under("poetry run", pythonTools)...)},
		{"Gemfile", "bundle", append(under("bundle", "install add remove"), under("bundle exec", "rspec rubocop")...)},
		{"composer.json", "composer", append(under("composer", "install require remove test lint"),
			"vendor/bin/phpunit")},
		{"mix.exs", "mix", under("mix", "deps.get compile test format credo")},
		{"pom.xml", "mvn ./mvnw", slices.Concat(under("mvn", "compile test package verify"),
			under("./mvnw", "compile test package verify"))},
		{"build.gradle build.gradle.kts", "gradle ./gradlew", slices.Concat(under("gradle", "assemble build test check"),
			under("./gradlew", "assemble build test check"))},
		{"*.sln *.slnx *.csproj *.fsproj", "dotnet", under("dotnet", "restore add build test format")},
		{"Package.swift", "swift", under("swift", "build test format")},
		{"CMakeLists.txt", "cmake ctest", []string{"cmake -S", "cmake -B", "cmake --build", "ctest", "clang-format"}},
		{"Makefile makefile GNUmakefile", "make", under("make", chores)},
		{"justfile Justfile", "just", under("just", chores)},
	}
}

// under puts prefix before each of the words.
func under(prefix, words string) []string {
	var commands []string
	for word := range strings.FieldsSeq(words) {
		commands = append(commands, prefix+" "+word)
	}
	return commands
}

// toolchainCommands returns the commands of each toolchain that the folders or the gates' commands use.
func toolchainCommands(dirs, gates []string) []string {
	files := fileNames(dirs)
	var commands []string
	for _, t := range toolchains() {
		if slices.ContainsFunc(files, t.hasFile) || slices.ContainsFunc(gates, t.runs) {
			commands = append(commands, t.commands...)
		}
	}
	return append(commands, scriptCommands(dirs, commands)...)
}

func (t toolchain) hasFile(name string) bool {
	return slices.ContainsFunc(strings.Fields(t.files), func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}

func (t toolchain) runs(command string) bool {
	program, _, _ := strings.Cut(command, " ")
	return slices.Contains(strings.Fields(t.programs), program)
}

// fileNames lists what is in the folders, and in the folders directly below them, where a project keeps its parts.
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

// scriptCommands returns the variants that package.json has of the allowed commands, such as `npm run lint:fix`.
func scriptCommands(dirs, allowed []string) []string {
	// Any other character could have a meaning in a CLI's rules.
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
