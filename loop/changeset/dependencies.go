package changeset

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
	"golang.org/x/mod/modfile"

	"ralph/loop/lazy"
	"ralph/loop/repo"
)

// NewDependencies lists the packages that the changes add to a manifest, such as go.mod or package.json. Each entry has
// the form "PACKAGE (FILE)".
func (set Set) NewDependencies(ctx context.Context) ([]string, error) {
	var added []string
	for _, file := range set.Files {
		read := readerOf(path.Base(file.Path))
		if read == nil {
			continue
		}
		var versions [2][]string
		err := set.git.Objects().EachContent(ctx, []repo.Entry{file.From, file.To}, func(i int, content []byte) {
			versions[i] = read(content)
		})
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(versions[1]))) {
			if !slices.Contains(versions[0], name) {
				added = append(added, name+" ("+file.Path+")")
			}
		}
	}
	return added, nil
}

// readerOf returns the function that lists a manifest's dependencies, or nil if the file is not a manifest. That
// function finds no dependencies in a broken file.
func readerOf(name string) func(content []byte) []string {
	switch {
	case name == "go.mod":
		return goModules
	case name == "package.json", name == "composer.json":
		return jsonPackages
	case name == "Cargo.toml", name == "pyproject.toml":
		return tomlPackages
	case name == "Gemfile":
		return func(content []byte) []string { return firstGroups(gemLine(), string(content)) }
	case strings.HasPrefix(name, "requirements") && path.Ext(name) == ".txt":
		return func(content []byte) []string { return firstGroups(requirementLine(), string(content)) }
	}
	return nil
}

func goModules(content []byte) []string {
	file, err := modfile.ParseLax("go.mod", content, nil)
	if err != nil {
		return nil
	}
	var names []string
	for _, required := range file.Require {
		if !required.Indirect {
			names = append(names, required.Mod.Path)
		}
	}
	return names
}

func jsonPackages(content []byte) []string {
	var names []string
	for _, key := range []string{
		"dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "require", "require-dev",
	} {
		names = slices.AppendSeq(names, maps.Keys(gjson.GetBytes(content, key).Map()))
	}
	return names
}

// table is a TOML table of dependencies, whose keys are the names of packages. The values may have any type, because
// each package manager writes them differently.
type table map[string]any

// tomlManifest holds the places in which Cargo and Python's tools list dependencies.
type tomlManifest struct {
	Dependencies table
	Development  table `toml:"dev-dependencies"`
	Build        table `toml:"build-dependencies"`
	Workspace    struct{ Dependencies table }
	Project      struct {
		Dependencies []string
		Optional     map[string][]string `toml:"optional-dependencies"`
	}
	Groups map[string][]any `toml:"dependency-groups"`
	Tool   struct {
		Poetry struct {
			Dependencies table
			Group        map[string]struct{ Dependencies table }
		}
	}
}

func tomlPackages(content []byte) []string {
	var m tomlManifest
	if toml.Unmarshal(content, &m) != nil {
		return nil
	}
	optional := slices.Concat(slices.Collect(maps.Values(m.Project.Optional))...)
	requirements := slices.Concat(m.Project.Dependencies, optional)
	for _, entry := range slices.Concat(slices.Collect(maps.Values(m.Groups))...) {
		if requirement, ok := entry.(string); ok {
			requirements = append(requirements, requirement)
		}
	}
	tables := []table{m.Dependencies, m.Development, m.Build, m.Workspace.Dependencies, m.Tool.Poetry.Dependencies}
	for _, group := range m.Tool.Poetry.Group {
		tables = append(tables, group.Dependencies)
	}
	names := firstGroups(requirementLine(), strings.Join(requirements, "\n"))
	for _, packages := range tables {
		names = slices.AppendSeq(names, maps.Keys(packages))
	}
	return names
}

var (
	gemLine         = lazy.Regexp(`(?m)^\s*gem\s+['"]([^'"]+)`)
	requirementLine = lazy.Regexp(`(?m)^\s*(\w[\w.-]*)`)
)

func firstGroups(pattern *regexp.Regexp, text string) []string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
