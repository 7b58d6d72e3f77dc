package testrun

import (
	"path"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// A Role says what part a file plays in a project's tests.
type Role string

// These are the roles. A file gets the role of the first of the [Patterns] that matches it.
const (
	// Product is for files that are not part of the tests, such as the program's own code. It is the default for a file
	// that no pattern matches.
	Product Role = "product"
	// Case files hold the tests that a test runner discovers.
	Case Role = "case"
	// Support files are helpers, fixtures and snapshots.
	Support Role = "support"
	// Setting files configure a test runner.
	Setting Role = "setting"
)

// A Pattern gives a role to the files that one of its globs matches. As in .gitignore, a glob matches at any depth
// unless it begins with a slash. A glob may contain *, ** and {a,b}.
type Pattern struct {
	Language string
	Role     Role
	Globs    []string
}

const (
	jsFile  = ".{js,jsx,mjs,cjs,ts,tsx,mts,cts}"
	jvmFile = ".{java,kt,scala,groovy}"
)

// Patterns returns the table that [RoleOf] uses, in the order in which the patterns are tried.
func Patterns() []Pattern {
	return []Pattern{
		{"any", Product, []string{"{node_modules,vendor,site-packages}/**", "src/main/**"}},
		{"any", Support, []string{
			"{testdata,test-data,test_data,__fixtures__,__snapshots__,__mocks__}/**", "*.{snap,golden,ambr}",
			"{test,tests,__tests__,spec}/**/{fixture,fixtures,support,helper,helpers,snapshots}/**",
		}},
		{"any", Product, []string{"go.{mod,sum}", "package{,-lock}.json", "pyproject.toml", "Cargo.{toml,lock}"}},
		{"Go", Case, []string{"*_test.go"}},
		{"Go", Support, []string{"{testutil,testutils,testhelper,testhelpers}/*.go"}},
		{"Python", Setting, []string{
			"conftest.py", "{pytest,.pytest}.{ini,toml}", "tox.ini", "noxfile.py", ".coveragerc",
		}},
		{"Python", Support, []string{"test_{helper,helpers,settings}.py"}},
		{"Python", Case, []string{"test_*.py", "*_test.py", "tests.py", "{test,tests}/**/test*.py"}},
		{"JavaScript", Setting, []string{
			"{jest,vitest,playwright,cypress,ava}.{config,setup,workspace}.*", "{jest,vitest}.*.config.*",
			"karma.conf.*", ".mocharc*", "mocha.opts", ".taprc", ".{nyc,c8}rc*", "{setupTests,test-setup}" + jsFile,
		}},
		{"JavaScript", Case, []string{"*.{test,spec,cy}" + jsFile, "*_test" + jsFile}},
		{"JavaScript", Support, []string{
			"{test,tests,__tests__}/**/{_*,*helper,*Helper,*helpers,*Helpers,*-utils,*.d}" + jsFile,
			"{test,tests,__tests__}/**/{setup*,bootstrap,globals,hooks,common,util,utils}" + jsFile,
		}},
		{"JavaScript", Case, []string{
			"{test,tests,__tests__}/**/*" + jsFile, "spec/**/*{spec,Spec}" + jsFile, "/{test,test-*,*-test}" + jsFile,
		}},
		{"Rust", Setting, []string{".config/nextest.toml"}},
		{"Rust", Support, []string{"src/**/tests/**/*.rs", "src/**/tests.rs"}},
		{"Rust", Case, []string{"tests/*.rs"}},
		{"Java, Kotlin", Case, []string{"src/{test,*Test}/**/{Test*,*Test,*Tests,*IT,*Spec}" + jvmFile}},
		{"Java, Kotlin", Support, []string{"src/{*Test,testFixtures}/**"}},
		{"Ruby", Case, []string{"*_{spec,test}.rb", "test/**/test_*.rb"}},
		{"Ruby", Support, []string{"spec/**/*.rb", ".rspec"}},
		{"PHP", Case, []string{"{test,tests,Tests}/**/*Test.php", "*.phpt"}},
		{"PHP", Support, []string{"Tests/**", "phpunit*.xml{,.dist}"}},
		{"C#", Case, []string{"{test,tests,*.Test,*Tests}/**/*{Test,Tests}.{cs,fs}"}},
		{"C#", Support, []string{"{*.Test,*.*Tests}/**", "*.runsettings", "xunit.runner.json"}},
		{"Shell, Perl", Case, []string{"*.bats", "{test_*,*_test,*.test}.{sh,bash}", "t/**/*.t"}},
		{"any", Support, []string{"{test,tests,__tests__}/**"}},
	}
}

// IsTestFile reports whether a file is part of the tests: a test, fixture, snapshot, helper or test runner's
// configuration. A manifest such as package.json is not, because it also says how the product is built. The path must
// use slashes.
func IsTestFile(path string) bool { return RoleOf(path) != Product }

// IsCase reports whether a file holds tests that a test runner discovers.
func IsCase(path string) bool { return RoleOf(path) == Case }

// RoleOf returns the role of a file. It looks only at the path.
func RoleOf(file string) Role {
	file = path.Clean(file)
	for _, r := range rules() {
		likely := strings.HasSuffix(file, r.end) && strings.Contains(file, r.start)
		if likely && doublestar.MatchUnvalidated(r.glob, file) {
			return r.role
		}
	}
	return Product
}

// A rule is one glob of a [Pattern], with its braces expanded.
type rule struct {
	role Role
	glob string
	// start and end are the plain text at the two ends of the glob. Checking them first rules out most files cheaply,
	// which matters when every file of a project is looked up.
	start, end string
}

var rules = sync.OnceValue(func() (all []rule) {
	for _, pattern := range Patterns() {
		for _, glob := range withoutBraces(pattern.Globs) {
			glob, isTop := strings.CutPrefix(glob, "/")
			start, _, _ := strings.Cut(strings.TrimLeft(glob, "*"), "*")
			end := strings.TrimPrefix(glob[strings.LastIndexByte(glob, '*')+1:], "/")
			r := rule{role: pattern.Role, glob: glob, start: start, end: end}
			if strings.HasSuffix(glob, "/**") {
				r.glob += "/*"
			}
			if !isTop {
				r.glob = "**/" + r.glob
			}
			all = append(all, r)
		}
	}
	return all
})

// withoutBraces expands each {a,b} in the globs into one glob for each choice. The braces must not be nested.
func withoutBraces(globs []string) (all []string) {
	for _, glob := range globs {
		before, rest, ok := strings.Cut(glob, "{")
		if !ok {
			all = append(all, glob)
			continue
		}
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			all = append(all, withoutBraces([]string{before + choice + after})...)
		}
	}
	return all
}
