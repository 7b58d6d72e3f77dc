package devcontainer

import (
	"cmp"
	"go/version"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop/textfile"
)

// manifests are the files of a project that name its tools and their versions.
type manifests struct {
	// paths maps a file's name to its path. The file is in the project's root, or in a folder directly below the root.
	// If both have a file of that name, the one in the root is used.
	paths map[string]string
}

func findManifests(project string) manifests {
	m := manifests{map[string]string{}}
	add := func(dir string) []os.DirEntry {
		// The error is ignored, so a folder that cannot be read is treated as empty.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			m.paths[entry.Name()] = cmp.Or(m.paths[entry.Name()], filepath.Join(dir, entry.Name()))
		}
		return entries
	}
	for _, entry := range add(project) {
		name := entry.Name()
		isForeign := slices.Contains([]string{"node_modules", "vendor", "testdata", "docs"}, name)
		if entry.IsDir() && name[0] != '.' && !isForeign {
			add(filepath.Join(project, name))
		}
	}
	return m
}

func (m manifests) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return m.paths[name] != "" })
}

// head returns the content of the project's file with the given name, cut off after maxDocument bytes. It returns "" if
// there is no such file. It does not follow a symbolic link, because the link could lead to a file outside the project.
func (m manifests) head(name string) string {
	if info, err := os.Lstat(m.paths[name]); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(m.paths[name])
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxDocument))
	return textfile.Plain(data)
}

// find returns what the first group of a pattern matches in a file, or "".
func (m manifests) find(name, pattern string) string {
	if text := m.head(name); text != "" {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return ""
}

// firstWord returns the first word in the named file, ignoring comments. In a file such as .nvmrc, that word is a
// version.
func (m manifests) firstWord(name string) string { return m.find(name, `(?m)^[ \t]*([^#\s]+)`) }

// pinned returns the version that .tool-versions gives a tool. The parameter `names` is a regular expression for the
// tool's names.
func (m manifests) pinned(names string) string {
	return m.find(".tool-versions", `(?m)^[ \t]*(?:`+names+`)[ \t]+([^#\s]+)`)
}

func (m manifests) inPackageJSON(path string) string {
	return gjson.Get(m.head("package.json"), path).Str
}

// firstVersion returns the first of the texts that looks like a version or a range of versions, or "" if none does. It
// skips words such as "system". The check also keeps arbitrary text from the project's files out of the Dockerfile.
func firstVersion(texts ...string) string {
	for _, text := range texts {
		text = strings.TrimPrefix(strings.TrimSpace(text), "v")
		if text != "" && regexp.MustCompile(`^[~^<>= ]*\d[\w.~^<>=|* -]{0,80}$`).MatchString(text) {
			return text
		}
	}
	return ""
}

// nodeVersion returns the version of Node that the project names, or "" if the image's own will do.
func (m manifests) nodeVersion() string {
	named := strings.NewReplacer("lts/fermium", "14", "lts/gallium", "16", "lts/hydrogen", "18", "lts/iron", "20",
		"lts/jod", "22", "lts/krypton", "24").Replace(strings.ToLower(m.firstWord(".nvmrc")))
	engine := m.inPackageJSON("engines.node")
	last := engine[max(strings.LastIndex(engine, "|"), 0):]
	if strings.Contains(last, ">") && !strings.Contains(last, "<") {
		// The Node versions that package.json allows have no upper bound, as in ">=18", so the default image's Node is
		// assumed to be good enough.
		engine = ""
	}
	return firstVersion(named, m.firstWord(".node-version"), m.pinned("nodejs|node"),
		m.inPackageJSON("volta.node"), engine)
}

// packageManager returns the npm package that installs the project's package manager, with its version, as in
// "pnpm@10". It returns "" if the image's own npm will do.
func (m manifests) packageManager() string {
	chosen, exact, _ := strings.Cut(m.inPackageJSON("packageManager"), "@")
	exact, _, _ = strings.Cut(exact, "+") // A checksum follows.
	versionOf := func(name, usual string) string {
		return firstVersion(exact, m.pinned(name), m.inPackageJSON("engines."+name), usual)
	}
	switch {
	case chosen == "pnpm" || chosen == "" && m.has("pnpm-lock.yaml"):
		byFormat := map[string]string{"5": "7", "6": "8"}[m.find("pnpm-lock.yaml", `lockfileVersion: ['"]?(\d+)`)]
		return "pnpm@" + versionOf("pnpm", cmp.Or(byFormat, "10"))
	case chosen == "yarn" || chosen == "" && m.has("yarn.lock"):
		usual := "1"
		if m.has(".yarnrc.yml") {
			usual = "4"
		}
		version := versionOf("yarn", usual)
		if major, _, _ := strings.Cut(strings.TrimLeft(version, "~^<>= "), "."); major == "1" {
			return "yarn@" + version
		}
		return "@yarnpkg/cli-dist@" + version // Later versions are published under this name.
	case chosen == "npm" && firstVersion(exact) != "":
		return "npm@" + firstVersion(exact)
	}
	return ""
}

func (m manifests) pythonVersion() string {
	return firstVersion(m.firstWord(".python-version"), m.pinned("python"))
}

// poetry returns the pip requirement that installs Poetry, or "" if the project does not use Poetry. The version is the
// one in .tool-versions, or otherwise the one that wrote poetry.lock.
func (m manifests) poetry() string {
	if version := firstVersion(m.pinned("poetry"), m.find("poetry.lock", `generated by Poetry (\S+)`)); version != "" {
		return "poetry==" + version
	} else if m.has("poetry.lock") {
		return "poetry"
	}
	return ""
}

// goVersion returns the default image's version of Go, or the one that the project needs if that is newer.
func (m manifests) goVersion() string {
	newest := defaultGo
	for _, text := range []string{
		m.find("go.mod", `(?m)^go\s+(\S+)`), m.find("go.mod", `(?m)^toolchain\s+go(\S+)`),
		m.find("go.work", `(?m)^go\s+(\S+)`), m.find("go.work", `(?m)^toolchain\s+go(\S+)`), m.pinned("golang|go"),
	} {
		wanted := "go" + text
		if wanted == version.Lang(wanted) {
			// A language version such as go1.27 is not the name of a release, so it becomes go1.27.0.
			wanted += ".0"
		}
		if !strings.Contains(wanted, "-") && version.Compare(wanted, newest) > 0 {
			newest = wanted
		}
	}
	return newest
}
