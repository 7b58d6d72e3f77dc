package testrun_test

import (
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop/testrun"
)

func TestRoles(t *testing.T) {
	for role, files := range map[testrun.Role]string{
		testrun.Case: `
			a_test.go pkg/a_test.go tests/test_a.py app/tests.py a_test.py src/a.test.tsx a.spec.mjs test/app.js
			test/acceptance/auth.js src/__tests__/a.js test.js spec/aSpec.js tests/a.rs crates/a/tests/b.rs
			src/test/java/a/BTest.java m/src/androidTest/BTest.kt spec/a_spec.rb test/a_test.rb tests/Unit/ATest.php
			App.Tests/ATests.cs test/a.bats a_test.sh t/a.t test/helpers.test.js`,
		testrun.Support: `
			testdata/a.txt a/testdata/b_test.go src/__snapshots__/a.snap src/__mocks__/fs.js out.golden
			test/fixtures/a.js test/support/env.js test/helper.js test/_a.js tests/__init__.py tests/data.json
			tests/common/mod.rs src/a/tests.rs src/test/resources/a.xml src/test/java/Util.java spec/spec_helper.rb
			internal/testutil/a.go phpunit.xml.dist App.Tests/App.Tests.csproj test/run.sh`,
		testrun.Setting: `
			conftest.py tests/a/conftest.py pytest.ini tox.ini jest.config.js web/vitest.config.mts .mocharc.yml
			test/mocha.opts src/setupTests.ts`,
		testrun.Product: `
			latest.go contest.py attest.js src/click/testing.py testing/a.go spec/openapi.yaml spec/schema.js
			package.json pyproject.toml go.mod Cargo.toml vite.config.js src/lib.rs src/main/java/a/test/ATest.java
			node_modules/a/test/a.js vendor/a/a_test.go Contests/A.cs src/Latest.php test bin/test
			fixtures/users.json docs/testing.md src/commands/test.js tests/e2e/go.mod test/package.json
			tests/Cargo.toml`,
	} {
		for file := range strings.FieldsSeq(files) {
			got := testrun.RoleOf(file)
			if got != role || testrun.IsTestFile(file) != (role != testrun.Product) ||
				testrun.IsCase(file) != (role == testrun.Case) {
				t.Errorf("%s is %s, want %s", file, got, role)
			}
		}
	}
}

func TestPatternsAreValid(t *testing.T) {
	for _, pattern := range testrun.Patterns() {
		for _, glob := range pattern.Globs {
			if !doublestar.ValidatePattern(glob) || strings.ContainsAny(glob, `?[\`) {
				t.Errorf("%s: %s", pattern.Language, glob)
			}
		}
	}
}

func BenchmarkJudges(b *testing.B) {
	for b.Loop() {
		testrun.IsTestFile("packages/server/src/handlers/account_settings.ts")
	}
}
