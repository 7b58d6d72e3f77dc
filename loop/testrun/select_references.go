package testrun

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
)

// maxProduct bounds the product files that are read for imports of a module that is named like a test.
const maxProduct = 2000

var (
	quoted = pattern("'([^'\n]*)'|\"([^\"\n]*)\"|`([^`\n]*)`")
	loads  = pattern(`\b(?:require|import|from|join|resolve|fork|mock|__dirname)\b`)
)

// keepReferred keeps the case files that something which stays may refer to, and those that they refer to.
func (s *selector) keepReferred(concerned []string) {
	languages := map[string]bool{}
	for file := range s.spare {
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
	for len(s.unread) > 0 && len(s.spare) > 0 {
		file := s.unread[0]
		s.unread = s.unread[1:]
		if text := readFile(s.fsys, file); isScript(file) {
			s.keepLoadedBy(file, text)
		} else {
			s.keepNamedBy(text)
		}
	}
}

// manifestsAbove returns the files that may list tests, in the folders of the given ones and above. Most do not exist.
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

// pythonProduct returns the product files around spare ones that are outside a folder of tests, such as
// pkg/test_client.py, which may be product code themselves. If there are too many, it keeps the spare ones.
func (s *selector) pythonProduct() (product []string) {
	tops := map[string][]string{}
	for file := range s.spare {
		if path.Ext(file) == ".py" && !contains("/"+file, "/test/", "/tests/") {
			top, _, _ := strings.Cut(path.Dir(file), "/")
			tops[top] = append(tops[top], file)
		}
	}
	for top, files := range tops {
		var found []string
		seen := 0
		err := fs.WalkDir(s.fsys, top, func(file string, entry fs.DirEntry, err error) error {
			switch seen++; {
			case err != nil:
				return err
			case seen > 10*maxProduct || len(found) > maxProduct:
				return fs.ErrInvalid
			case entry.IsDir() && file != top && (hasPrefix(entry.Name(), ".", "node_modules", "venv") || top == "."):
				return fs.SkipDir
			case path.Ext(file) == ".py" && !Judges(file):
				found = append(found, file)
			}
			return nil
		})
		if err == nil {
			product = append(product, found...)
			continue
		}
		for _, file := range files {
			s.keep(file)
		}
	}
	return product
}

// keepNamedBy keeps the files whose name is a word of text, with or without its extension.
// A script named "app.js" needs its extension or a folder before it, since such a word is too common.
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

// keepLoadedBy keeps the files that the strings in a script may name.
func (s *selector) keepLoadedBy(script, text string) {
	for line := range strings.Lines(text) {
		for _, match := range quoted().FindAllStringSubmatch(line, -1) {
			name := match[1] + match[2] + match[3]
			base, target := path.Base(name), path.Join(path.Dir(script), name)
			for _, file := range slices.Concat(s.byStem[base], s.byStem[withoutExt(base)], s.byStem["index"]) {
				// TypeScript names "a.ts" as "./a.js".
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
