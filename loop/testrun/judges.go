package testrun

import (
	"path"
	"slices"
	"strings"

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
// as in .gitignore, unless it begins with a slash.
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
		{"Go", Case, []string{"*_test.go"}},
		{"Go", Support, []string{"{testutil,testutils,testhelper,testhelpers}/*.go"}},
		{"Python", Setting, []string{"conftest.py", "{pytest,.pytest}.{ini,toml}", "tox.ini", "noxfile.py", ".coveragerc"}},
		{"Python", Support, []string{"test_{helper,helpers,settings}.py"}},
		{"Python", Case, []string{"test_*.py", "*_test.py", "tests.py", "{test,tests}/**/test*.py"}},
		{"JavaScript", Setting, []string{
			"{jest,vitest,playwright,cypress,ava}.{config,setup,workspace}.*", "{jest,vitest}.*.config.*", "karma.conf.*",
			".mocharc*", "mocha.opts", ".taprc", ".{nyc,c8}rc*", "{setupTests,test-setup}" + jsFile,
		}},
		{"JavaScript", Case, []string{"*.{test,spec,cy}" + jsFile, "*_test" + jsFile}},
		{"JavaScript", Support, []string{
			"{test,tests,__tests__}/**/{_*,*[hH]elper,*[hH]elpers,setup*,bootstrap,globals,hooks,common,util,utils,*-utils,*.d}" + jsFile,
		}},
		{"JavaScript", Case, []string{
			"{test,tests,__tests__}/**/*" + jsFile, "spec/**/*[sS]pec" + jsFile, "/{test,test-*,*-test}" + jsFile,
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
	for _, pattern := range Patterns() {
		if slices.ContainsFunc(pattern.Globs, func(glob string) bool { return matches(glob, file) }) {
			return pattern.Role
		}
	}
	return Product
}

func matches(glob, file string) bool {
	if top, ok := strings.CutPrefix(glob, "/"); ok {
		return doublestar.MatchUnvalidated(top, file)
	}
	if strings.HasSuffix(glob, "/**") {
		glob += "/*"
	}
	return doublestar.MatchUnvalidated("**/"+glob, file)
}
