package tasks

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// A scope gathers a task's "ONLY modify" and "DO NOT touch" lines. They refuse a claim with
// no model's judgement, so a line counts only if it holds nothing but paths.
type scope struct {
	only, forbidden []string
	// also holds the paths of lines such as "Create:", which widen an ONLY line.
	also []string
	// limited says that there is an ONLY line, and vague that what may be changed is partly given in prose.
	limited, vague bool
}

const (
	// wordGap lets one pattern match "DO NOT touch", "**DO NOT** touch" and the key doNotTouch.
	wordGap = `[*_ -]*`
	toEdit  = `(?:modify|change|edit|touch|alter)(?:(?: or |/)(?:modify|change|edit|touch|alter|create|delete))?`
)

// scopeLabel matches the start of a sentence about scope. Its groups are for only, forbidden and also.
var scopeLabel = pattern(`(?i)^[^\pL\pN` + "`" + `]*(?:(?:scope|important|constraints?)[*_]*:[*_ ]*)?` +
	`(?:you )?(?:must |may |should |can )?(?:` +
	`(only` + wordGap + toEdit + `|` + toEdit + wordGap + `only)|` +
	`((?:do` + wordGap + `not|don['’]?t|never|must` + wordGap + `not|files` + wordGap + `not` + wordGap + `to)` +
	wordGap + toEdit + `)|` +
	`(also ` + toEdit + `|(?:files to )?(?:create|add)|new files?)` +
	`)(?:\*\*|__)?:?(?:\*\*|__)?(?:\s+|$)`)

// mayHaveScope is a quick test that spares most sentences the pattern.
func mayHaveScope(text string) bool { return strings.ContainsAny(text, "./:`") || len(text) < 40 }

// readLine reads each sentence of text. The last one may go on in lines, which are those below it.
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

// add takes the values of one label, which scopeLabel has matched.
func (s *scope) add(match, values []string, excepted bool) {
	only, forbids := match[1] != "", match[2] != ""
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

// apply gives the task its scope. The files that it says it will change are always within that.
func (s *scope) apply(task *loop.Task) {
	if s.limited {
		task.Files = distinct(slices.Concat(task.Files, s.only, s.also))
	}
	if len(s.only) > 0 && !s.vague {
		task.Only = task.Files
	}
	// A task that must change a file in a forbidden folder means the rest of that folder.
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
	// harmlessRemark matches the remarks that neither widen nor narrow a path.
	harmlessRemark = pattern(`(?i)\((new|new file|create|modify|edit|existing|generated|read.?only)\)`)
	codeOrWord     = pattern("`[^`]*`|[^\\s,;`]+")
)

// plainPaths returns the paths in text, and reports whether it says nothing else.
func plainPaths(text string) (found []string, plain bool) {
	plain = true
	for _, word := range codeOrWord().FindAllString(harmlessRemark().ReplaceAllString(text, ""), -1) {
		name := strings.TrimPrefix(strings.Trim(strings.TrimRight(word, ".!"), "`\"'"), "./")
		filler := []string{"", "and", "or", "the", "file", "files", "folder", "directory"}
		if len(found) == 0 { // After a path, "in" would narrow it.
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

// isPath tells a path, folder or glob in the project from a symbol, a route, a package and a placeholder.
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

// Without a slash, only these tell a file from a symbol such as config.timeout.
const (
	fileExtensions = `astro bash bat c cc cfg cjs clj cmake conf cpp cs csproj css csv dart env erb ex exs go gradle
		graphql h hpp hs html ini ipynb java js json jsonc jsonl jsx kt kts less lock lua md mdx mjs mk mod mts nix php
		prisma properties proto ps1 py pyi rb rs rst sass scala scss sh snap sql sum svelte svg swift tf toml ts tsx txt
		vue xml yaml yml zig`
	fileNames = `Makefile Dockerfile Gemfile Justfile Procfile Rakefile LICENSE CODEOWNERS .gitignore .gitattributes
		.dockerignore .editorconfig .env.example .env.local .npmrc .prettierrc .eslintrc .github`
	sourceFolders = `src lib app apps packages pkg cmd internal test tests docs scripts .github`
)
