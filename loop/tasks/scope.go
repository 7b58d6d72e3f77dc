package tasks

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/lazy"
)

// A scope collects the paths from a task's "ONLY modify" and "DO NOT touch" lines. ralph automatically refuses a claim
// that violates such a line. To avoid misreading one, it enforces a line only if the line lists nothing but paths.
type scope struct {
	only, forbidden []string
	// also is the list of extra paths that the task may change. They come from lines such as "Create:", which add to
	// what an "ONLY modify" line allows.
	also []string
	// limited reports that the task has an "ONLY modify" line.
	limited bool
	// vague reports that an "ONLY modify" line has prose besides its paths, so ralph cannot enforce the limit.
	vague bool
}

const (
	// wordGap matches what may stand between two words. It lets one pattern match "DO NOT touch", "**DO NOT** touch"
	// and the key doNotTouch.
	wordGap = `[*_ -]*`
	toEdit  = `(?:modify|change|edit|touch|alter)(?:(?: or |/)(?:modify|change|edit|touch|alter|create|delete))?`
)

// scopeLabel matches the start of a sentence that says which files a task may change. Group 1 matches "ONLY modify" and
// its variants, group 2 matches "DO NOT touch", and group 3 matches labels such as "Create:".
var scopeLabel = lazy.Regexp(`(?i)^[^\pL\pN` + "`" + `]*(?:(?:scope|important|constraints?)[*_]*:[*_ ]*)?` +
	`(?:you )?(?:must |may |should |can )?(?:` +
	`(only` + wordGap + toEdit + `|` + toEdit + wordGap + `only)|` +
	`((?:do` + wordGap + `not|don['’]?t|never|must` + wordGap + `not|files` + wordGap + `not` + wordGap + `to)` +
	wordGap + toEdit + `)|` +
	`(also ` + toEdit + `|(?:files to )?(?:create|add)|new files?)` +
	`)(?:\*\*|__)?:?(?:\*\*|__)?(?:\s+|$)`)

// mayHaveScope reports whether a text could contain a limit such as "ONLY modify a.go". It is a cheap test that saves
// running [scopeLabel] on most sentences.
func mayHaveScope(text string) bool { return strings.ContainsAny(text, "./:`") || len(text) < 40 }

// readLine finds the sentences in `text` that start with words such as "ONLY modify" or "DO NOT touch", and records the
// paths that they name. The last sentence may list more paths in `lines`, which are the lines below the text.
func (s *scope) readLine(text string, lines []line) {
	if !mayHaveScope(text) {
		return
	}
	sentences := strings.Split(text, ". ")
	for i, sentence := range sentences {
		match := scopeLabel().FindStringSubmatch(sentence)
		if match == nil {
			continue
		}
		values := []string{sentence[len(match[0]):]}
		if i < len(sentences)-1 {
			s.add(match, values, isException(sentences[i+1]))
			continue
		}
		values = statements(values[0], lines)
		s.add(match, values, slices.ContainsFunc(values, isException))
	}
}

// add records the paths that follow words such as "ONLY modify" or "DO NOT touch". The parameter `match` is the match
// of [scopeLabel] for those words, and `values` is the text after them. The parameter `excepted` says that the paths
// are followed by an exception, such as "except for".
func (s *scope) add(match, values []string, excepted bool) {
	only := match[1] != ""
	forbids := match[2] != ""
	s.limited = s.limited || only
	for _, value := range values {
		found, plain := plainPaths(value)
		plain = plain && !excepted
		switch {
		case forbids && plain:
			s.forbidden = append(s.forbidden, found...)
		case forbids:
		case only:
			s.only = append(s.only, found...)
			s.vague = s.vague || !plain
		default:
			s.also = append(s.also, found...)
		}
	}
}

func isException(text string) bool {
	starts := []string{
		"except", "exception", "exceptions", "unless", "but", "however", "apart", "besides", "plus", "also",
	}
	said := words(text)
	return len(said) > 0 && slices.Contains(starts, said[0])
}

// apply sets the task's Only, Forbidden and Files. If an "ONLY modify" line limits the task, the paths in the task's
// Files field are allowed too.
func (s *scope) apply(task *loop.Task) {
	if s.limited {
		task.Files = distinct(slices.Concat(task.Files, s.only, s.also))
	}
	if len(s.only) > 0 && !s.vague {
		task.Only = task.Files
	}
	// A task may say both "DO NOT touch src/" and "ONLY modify src/a.go". The list of forbidden paths cannot express
	// such an exception, so the folder is removed from that list.
	task.Forbidden = distinct(slices.DeleteFunc(s.forbidden, func(name string) bool {
		folder := strings.TrimRight(name, "/*") + "/"
		return slices.ContainsFunc(s.only, func(file string) bool { return strings.HasPrefix(file+"/", folder) })
	}))
}

func distinct(names []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			kept = append(kept, name)
		}
		seen[name] = true
	}
	return kept
}

var (
	// harmlessRemark matches a remark after a path, such as "(new)", that does not change which files are meant.
	harmlessRemark = lazy.Regexp(`(?i)\((new|new file|create|modify|edit|existing|generated|read.?only)\)`)
	codeOrWord     = lazy.Regexp("`[^`]*`|[^\\s,;`]+")
)

// plainPaths returns the paths in text. The result `plain` is true if the text has only paths and filler words such as
// "and" or "the".
func plainPaths(text string) (found []string, plain bool) {
	plain = true
	for _, word := range codeOrWord().FindAllString(harmlessRemark().ReplaceAllString(text, ""), -1) {
		name := strings.TrimPrefix(strings.Trim(strings.TrimRight(word, ".!"), "`\"'"), "./")
		filler := []string{"", "and", "or", "the", "file", "files", "folder", "directory"}
		// Words such as "in" are ignored only before the first path. After a path, such a word changes which files are
		// meant, as in "*.go in src/".
		if len(found) == 0 {
			filler = append(filler, "in", "under", "inside", "any", "anything", "these", "this", "following")
		}
		if isPath(name, word[0] == '`') {
			found = append(found, name)
		} else if word[0] == '`' || !slices.Contains(filler, fold(word)) {
			plain = false
		}
	}
	return found, plain
}

// isPath reports whether name is a file, folder or glob in the project, and not a symbol, URL route, package or
// placeholder. inCode reports that the name was written in backticks.
func isPath(name string, inCode bool) bool {
	if !fs.ValidPath(strings.TrimSuffix(name, "/")) || strings.ContainsAny(name, " <>{}$~:#=|\\…") ||
		fold(name) == "" || name[0] == '@' || name[0] == '-' || strings.Contains(name, "...") {
		return false
	}
	top, _, nested := strings.Cut(name, "/")
	if !inCode && (strings.HasPrefix(name, "(") || strings.HasPrefix(name, "**") && top != "**") {
		return false
	}
	among := func(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
	return among(fileExtensions, strings.TrimPrefix(path.Ext(name), ".")) || among(fileNames, path.Base(name)) ||
		nested && (inCode || among(sourceFolders, top) || strings.HasSuffix(name, "/") || strings.HasSuffix(name, "*"))
}

// These lists of well-known extensions, files and folders help to tell a path from a symbol such as config.timeout.
const (
	fileExtensions = `astro bash bat c cc cfg cjs clj cmake conf cpp cs csproj css csv dart env erb ex exs go gradle
		graphql h hpp hs html ini ipynb java js json jsonc jsonl jsx kt kts less lock lua md mdx mjs mk mod mts nix php
		prisma properties proto ps1 py pyi rb rs rst sass scala scss sh snap sql sum svelte svg swift tf toml ts tsx txt
		vue xml yaml yml zig`
	fileNames = `Makefile Dockerfile Gemfile Justfile Procfile Rakefile LICENSE CODEOWNERS .gitignore .gitattributes
		.dockerignore .editorconfig .env.example .env.local .npmrc .prettierrc .eslintrc .github`
	sourceFolders = `src lib app apps packages pkg cmd internal test tests docs scripts .github`
)
