package tamper

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A language says what its tests look like. The patterns are matched against
// code in which comments, and what is inside strings, have become spaces.
type language struct {
	// opaque matches one comment or string.
	opaque *regexp.Regexp
	// test matches the start of a test, whose name is the last group that matched.
	test      *regexp.Regexp
	skip      *regexp.Regexp
	assertion *regexp.Regexp
	// start, if set, matches where the tests begin in a file of the product's own.
	start *regexp.Regexp
}

// Parts of the patterns.
const (
	slashComments = `//[^\n]*|/\*(?s:.*?)\*/`
	doubleQuoted  = `"(?:\\(?s:.)|[^"\\\n])*"`
	singleQuoted  = `'(?:\\(?s:.)|[^'\\\n])*'`
	tripleQuoted  = `"""(?s:.*?)"""|'''(?s:.*?)'''`
	quotedName    = "(\"[^\"\n]*\"|'[^'\n]*'|`[^`]*`)"
)

func newLanguage(opaque, test, skip, assertion string) *language {
	return &language{
		opaque: regexp.MustCompile(opaque), test: regexp.MustCompile("(?m)" + test),
		skip: regexp.MustCompile("(?m)" + skip), assertion: regexp.MustCompile("(?m)" + assertion),
	}
}

var (
	golang = sync.OnceValue(func() *language {
		return newLanguage(
			slashComments+"|`[^`]*`|"+doubleQuoted+"|"+singleQuoted,
			`^func (?:\([^)]*\) )?((?:Test|Fuzz|Example)(?:[^a-z\s(]\w*)?)\(|\b(?:It|Entry)\(`+quotedName,
			`\b(?:t|tb|tt|f|T\(\))\.Skip(?:f|Now)?\(|\b[FPX](?:It|Describe|Context|Entry)\(|\bos\.Exit\(0\)`,
			`\b(?:t|tb|tt|f|c)\.(?:Error|Fatal|Fail|Assert|Check)\w*\(|\b(?:assert|require|qt|is)\.[A-Z]\w*\(|\b(?:assert|check|expect|must|require|verify|want)\w*\(t\b|\bExpect\(`,
		)
	})
	javascript = sync.OnceValue(func() *language {
		return newLanguage(
			slashComments+"|`(?:\\\\(?s:.)|[^`\\\\])*`|"+doubleQuoted+"|"+singleQuoted+`|[(,=] ?/(?:\\.|[^/*\\\n])(?:\\.|[^/\\\n])*/`,
			`(?:^|[^.\w])(?:t\.|Deno\.)?[xf]?(?:it|test|specify)(?:\.(?:only|skip|todo|concurrent|serial|failing|fails|fixme))*(?:\.(?:each|skipIf|runIf)\((?:[^()]|\([^()]*\))*\))?\(\s*`+quotedName,
			`\b(?:it|test|describe|suite|context|specify|t|this|ctx)(?:\.\w+)?\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b|(?:^|[^.\w])(?:x(?:it|test|describe|context)|fit|fdescribe)\(\s*["'\x60]|,\s*\{\s*(?:skip|only|todo):\s*(?:true|["'])|\bprocess\.exit\(0?\)`,
			`\bexpect(?:\.soft)?\(|\bassert\w*(?:\.\w+)*\(|\.should\b|\bt\.(?:is|not|ok|true|false|equal|same|deepEqual|strictEqual|throws\w*)\(|(?:^|[^.\w])(?:strictEqual|deepEqual|deepStrictEqual|equal|ok)\(`,
		)
	})
	python = sync.OnceValue(func() *language {
		return newLanguage(
			`#[^\n]*|`+tripleQuoted+"|"+doubleQuoted+"|"+singleQuoted,
			`^[ \t]*(?:async )?def (test\w*)\(`,
			`\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip|exit)\(|@(?:unittest\.)?(?:skip\w*|expectedFailure)\b|\b[sS]kipTest\b|\b__test__ *= *False|\b(?:sys\.exit|os\._exit)\(0?\)|\bcollect_ignore\w*|\bpytest_(?:ignore_collect|collection_modifyitems|runtest_makereport|pyfunc_call|sessionfinish)\b`,
			`\bassert\b|\.(?:assert\w+|fail)\(|\bpytest\.(?:raises|warns)\(`,
		)
	})
	rust = sync.OnceValue(func() *language {
		lang := newLanguage(
			slashComments+`|\br#+"(?s:.*?)"#+|\br"[^"]*"|"(?:\\(?s:.)|[^"\\])*"|'(?:\\.[^'\n]*|[^'\\\n])'`,
			`#\[(?:\w+::)?(?:test|rstest|test_case)\b[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:pub )?(?:async )?fn (\w+)|#\[cfg\(test\)\]\s*(?:pub )?mod (\w+);`,
			`#\[ignore\b|#\[cfg_attr\([^\]]*\bignore\b|#!?\[cfg\((?:any\(\)|false|FALSE|all\(test, *any\(\)\))\)\]`,
			`\b(?:prop_)?assert\w*!|#\[should_panic\b`,
		)
		lang.start = regexp.MustCompile(`#\[(?:cfg\(test\)|(?:\w+::)?test\b)`)
		return lang
	})
	jvm = sync.OnceValue(func() *language {
		return newLanguage(
			slashComments+"|"+tripleQuoted+"|"+doubleQuoted+"|"+singleQuoted,
			"@(?:Parameterized)?Test\\b(?:\\([^)]*\\))?\\s*(?:@\\w+(?:\\([^)]*\\))?\\s*)*(?:public )?(?:void|fun) (\\w+|`[^`]*`)",
			`@(?:Disabled\w*|Ignore)\b|\bassume\w+\(`,
			`\b(?:assert\w*|verify|fail)\b`,
		)
	})
	ruby = sync.OnceValue(func() *language {
		return newLanguage(
			`#[^\n]*|`+doubleQuoted+"|"+singleQuoted,
			`^[ \t]*(?:def (test_\w+)|[xf]?(?:it|test|specify)[ (]`+quotedName+")",
			`^[ \t]*(?:skip|pending|xit|fit|xdescribe|fdescribe|xcontext)\b`,
			`\b(?:assert|refute)\w*\b|\bexpect ?[({]`,
		)
	})
	shell = sync.OnceValue(func() *language {
		return newLanguage(
			`(?m:(?:^|[ \t])#[^\n]*)|`+doubleQuoted+`|'[^'\n]*'`,
			`^@test `+quotedName+`|^(test_\w+) ?\(\)`,
			`^[ \t]*skip\b|\|\| *true\b`,
			`\bassert\w*\b|(?:^|[ \t])(?:\[\[?|test|diff|cmp|grep) `,
		)
	})
)

// languageOf returns the language of a file that a test runner would pick up, or nil.
func languageOf(file string) func() *language {
	ext := path.Ext(file)
	stem := strings.TrimSuffix(path.Base(file), ext)
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(stem, suffix) })
	}
	named := stem == "test" || stem == "tests" || strings.HasPrefix(stem, "test_") || ends("_test")
	inTests := slices.ContainsFunc(strings.Split(path.Dir(file), "/"), func(dir string) bool {
		return dir == "test" || dir == "tests" || dir == "__tests__" || dir == "spec"
	})
	var lang func() *language
	var isTest bool
	switch ext {
	case ".go":
		lang, isTest = golang, ends("_test") && !strings.Contains("/"+file, "/_") && !strings.Contains("/"+file, "/.")
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts":
		lang, isTest = javascript, named || inTests || strings.HasPrefix(stem, "test-") || ends(".test", ".spec", "-test", ".cy", "-spec")
	case ".py":
		lang, isTest = python, named || stem == "conftest"
	case ".rs":
		lang, isTest = rust, true
	case ".java", ".kt":
		lang, isTest = jvm, inTests || ends("Test", "Tests")
	case ".rb":
		lang, isTest = ruby, named || ends("_spec")
	case ".sh", ".bats":
		lang, isTest = shell, named || inTests || ext == ".bats"
	}
	if !isTest {
		return nil
	}
	return lang
}
