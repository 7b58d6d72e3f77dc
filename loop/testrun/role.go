package testrun

import (
	"path"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// A Role is what a file does for the tests.
type Role string

// The roles. The first pattern that matches a file gives its role.
const (
	// Product files do not judge, although a later pattern matches them.
	Product Role = "product"
	// Case files hold the tests that a runner discovers.
	Case Role = "case"
	// Support files are helpers, fixtures and snapshots.
	Support Role = "support"
	// Setting files configure a runner.
	Setting Role = "setting"
)

// A Pattern gives a role to the files that one of its globs matches. A glob matches at any depth,
// as in .gitignore, unless it begins with a slash. It may have * and ** and {a,b} in it.
type Pattern struct {
	Language string
	Role     Role
	Globs    []string
}

const (
	jsFile  = ".{js,jsx,mjs,cjs,ts,tsx,mts,cts}"
	jvmFile = ".{java,kt,scala,groovy}"
)

// Patterns returns the table behind [Judges] and [IsCase], in the order in which it is tried.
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

// Judges reports whether a file judges the product: a test, a fixture, a snapshot, a helper or a runner's setting.
// A manifest such as package.json does not, since it also says how the product is built. The path has slashes.
func Judges(path string) bool { return RoleOf(path) != Product }

// IsCase reports whether a file holds tests that a runner discovers.
func IsCase(path string) bool { return RoleOf(path) == Case }

// RoleOf returns the role of a file by its path alone.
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

// A rule is a glob without braces. The plain text at its start and its end rules out most
// files cheaply, which matters when a whole tree is sorted.
type rule struct {
	role             Role
	glob, start, end string
}

var rules = sync.OnceValue(func() (all []rule) {
	for _, pattern := range Patterns() {
		for _, glob := range withoutBraces(pattern.Globs) {
			glob, isTop := strings.CutPrefix(glob, "/")
			start, _, _ := strings.Cut(strings.TrimLeft(glob, "*"), "*")
			r := rule{pattern.Role, glob, start, strings.TrimPrefix(glob[strings.LastIndexByte(glob, '*')+1:], "/")}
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

// withoutBraces spells out the choices in globs, whose braces are not nested.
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
