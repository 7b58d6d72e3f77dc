package testrun

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"ralph/loop/lazy"
)

// maxProductFiles limits how many Python files outside the tests are searched to see whether they import a test file.
const maxProductFiles = 2000

var (
	quoted = lazy.Regexp("'([^'\n]*)'|\"([^\"\n]*)\"|`([^`\n]*)`")
	loads  = lazy.Regexp(`\b(?:require|import|from|join|resolve|fork|mock|__dirname)\b`)
)

// keepReferenced searches the files that will stay in the checkout for references to test files, and keeps those test
// files too. Each newly kept file is searched in turn.
func (s *selector) keepReferenced(concerned []string) {
	languages := map[string]bool{}
	for file := range s.removable {
		languages[language(file)] = true
	}
	delete(languages, ".go")
	if len(languages) == 0 {
		return
	}

	for _, file := range s.others {
		if RoleOf(file) == Setting || languages[language(file)] {
			s.unread = append(s.unread, file)
		}
	}
	s.unread = append(s.unread, manifestsAbove(concerned)...)
	s.unread = append(s.unread, s.pythonProduct()...)

	for len(s.unread) > 0 && len(s.removable) > 0 {
		file := s.unread[0]
		s.unread = s.unread[1:]
		text := readFile(s.fsys, file)
		if isScript(file) {
			s.keepLoadedBy(file, text)
		} else {
			s.keepNamedBy(text)
		}
	}
}

// manifestsAbove returns the possible paths of manifests, such as package.json, in the folders of the given files and
// in all their parent folders. A manifest may name test files. The returned files need not exist.
func manifestsAbove(files []string) (manifests []string) {
	names := map[string][]string{
		".js": {"package.json", "tsconfig.json"}, ".py": {"pyproject.toml", "setup.cfg"}, ".rs": {"Cargo.toml"},
	}
	manifests = []string{"Cargo.toml"}
	for _, file := range files {
		for dir := file; dir != "." && dir != "/"; {
			dir = path.Dir(dir)
			for _, name := range names[language(file)] {
				manifests = append(manifests, path.Join(dir, name))
			}
		}
	}
	slices.Sort(manifests)
	return slices.Compact(manifests)
}

// pythonProduct returns the Python files outside the tests that must be searched for imports of a test file. The search
// is needed because a file such as pkg/test_client.py is named like a test, but may be a module that the program
// imports. If there are too many files to search, pythonProduct keeps the doubtful test files in the checkout instead.
func (s *selector) pythonProduct() (product []string) {
	byTopFolder := map[string][]string{}
	for file := range s.removable {
		if path.Ext(file) == ".py" && !contains("/"+file, "/test/", "/tests/") {
			top, _, _ := strings.Cut(path.Dir(file), "/")
			byTopFolder[top] = append(byTopFolder[top], file)
		}
	}

	for top, files := range byTopFolder {
		if found, err := pythonProductIn(s.fsys, top); err == nil {
			product = append(product, found...)
			continue
		}
		for _, file := range files {
			s.keep(file)
		}
	}
	return product
}

// pythonProductIn returns the Python files under the folder `top` that are not part of the tests. If `top` is ".", it
// does not look in subfolders. It fails if there are too many files.
func pythonProductIn(fsys fs.FS, top string) ([]string, error) {
	var found []string
	seen := 0
	err := fs.WalkDir(fsys, top, func(file string, entry fs.DirEntry, err error) error {
		seen++
		switch {
		case err != nil:
			return err
		case seen > 10*maxProductFiles || len(found) > maxProductFiles:
			return fs.ErrInvalid
		case entry.IsDir() && file != top && (hasPrefix(entry.Name(), ".", "node_modules", "venv") || top == "."):
			return fs.SkipDir
		case path.Ext(file) == ".py" && !IsTestFile(file):
			found = append(found, file)
		}
		return nil
	})
	return found, err
}

// keepNamedBy keeps the test files whose name is a word in the text, with or without the extension. The name of a
// JavaScript file matches only with its extension or its folder, because a bare word such as "app" is too common.
func (s *selector) keepNamedBy(text string) {
	inPath := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-./", r) }
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !inPath(r) }) {
		base := path.Base(word)
		for _, file := range slices.Concat(s.byStem[base], s.byStem[withoutExt(base)]) {
			if path.Base(file) == base || strings.Contains(word, "/") && endsWith(withoutExt(file), path.Clean(word)) {
				s.keep(file)
			}
		}
		for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '.' || r == '/' }) {
			for _, file := range s.byStem[part] {
				if !isScript(file) {
					s.keep(file)
				}
			}
		}
	}
}

// keepLoadedBy keeps the test files that a string literal in a JavaScript file may name. The parameter `script` is that
// file's path, and `text` is its content.
func (s *selector) keepLoadedBy(script, text string) {
	for line := range strings.Lines(text) {
		for _, match := range quoted().FindAllStringSubmatch(line, -1) {
			name := match[1] + match[2] + match[3]
			base := path.Base(name)
			target := path.Join(path.Dir(script), name)
			for _, file := range slices.Concat(s.byStem[base], s.byStem[withoutExt(base)], s.byStem["index"]) {
				// TypeScript code imports the file "a.ts" as "./a.js", so extensions are ignored.
				stem := withoutExt(file)
				exact := stem == target || stem == withoutExt(target) || stem == target+"/index"
				relative := strings.HasPrefix(name, ".")
				vague := !relative && path.Base(stem) == base && loads().MatchString(line) &&
					(!path.IsAbs(name) || strings.Contains(line, "__dirname"))
				whole := path.Base(file) == base && (!relative || endsWith(file, path.Clean(name)))
				if relative && exact || vague || whole {
					s.keep(file)
				}
			}
		}
	}
}
