package gate

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"ralph/loop"
)

// project makes a file system from its arguments, which are paths and contents in turn.
func project(pairs ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		fsys[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
	return fsys
}

func TestDetect(t *testing.T) {
	const manifest = `{"scripts": {"test": "vitest run"}}`
	const yarnManifest = `{"packageManager": "yarn@4.0.0", "scripts": {"test": "jest"}}`
	for _, c := range []struct {
		want  string
		files []string
	}{
		{"", nil},
		{"make test", []string{"Makefile", "all:\r\n\tcc a.c\r\nlint test: all\r\n\t./t\r\n", "go.mod", ""}},
		{"make check", []string{"GNUmakefile", "check: ; ./t"}},
		{"go test ./...", []string{"Makefile", ".PHONY: test\ntest := 1\n# test: x\n", "go.mod", ""}},
		{"npm test", []string{"package.json", "\uFEFF" + manifest}},
		{"", []string{"package.json", `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}},
		{"pnpm test", []string{"package.json", manifest, "pnpm-lock.yaml", ""}},
		{"bun run test", []string{"package.json", manifest, "bun.lock", ""}},
		{"yarn test", []string{"package.json", yarnManifest, "pnpm-lock.yaml", ""}},
		{"cargo test, python3 -m pytest", []string{"Cargo.toml", "", "tests/test_a.py", ""}},
		{"uv run pytest", []string{"pyproject.toml", "[tool.pytest.ini_options]", "uv.lock", ""}},
		{"", []string{"pyproject.toml", "[project]"}},
	} {
		var got []string
		for _, gate := range Detect(project(c.files...)) {
			got = append(got, gate.Command)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%q: got %q, want %q", c.files, got, c.want)
		}
	}
}

const sampleMakefile = `RUN = bash
SCRIPT := ci/lint.sh
test: lint app.o
	@./check.sh \
	  --all
	cd x && $(MAKE) inner
lint:
	-$(RUN) ${SCRIPT} $$HOME
app.o:
	./greet.sh > app.o
release:
	./greet.sh
`

var scripted = project(
	"check.sh", "", "test.sh", "", "my check.sh", "", "x/ci/y.sh", "", "ci/lint.sh", "", "greet.sh", "",
	"check.py", "", "main.py", "", "test_a.py", "", "a.test.js", "", "scripts/verify.js", "", "src/check.py", "",
	"run", "#!/usr/bin/env bash\n",
	"bin/test", "\x7fELF\x00",
	"node_modules/.bin/check", "#!/bin/sh\n",
	"Makefile", sampleMakefile,
	"x/Makefile", "inner:\n\tsh ci/y.sh\nagain: again\n\tmake again",
	"package.json", `{"scripts": {"pretest": "./check.sh", "test": "npm run unit && npm test", `+
		`"unit": "node scripts/verify.js", "start": "./greet.sh"}}`,
)

var scripts = map[string]string{
	"./check.sh":                            "check.sh",
	"sh test.sh; ./missing.sh":              "test.sh",
	"cd x && bash -euo pipefail ci/y.sh":    "x/ci/y.sh",
	"(cd x; ./ci/y.sh) && ./check.sh":       "check.sh x/ci/y.sh",
	`A=1 env B=2 timeout 5 "./my check.sh"`: "my check.sh",
	"bash -e -c ./check.sh":                 "check.sh",
	"sh -ce 'true; ./check.sh'":             "check.sh",
	"bash --norc check.sh":                  "check.sh",
	"bash -lc './check.sh | tee log'":       "check.sh",
	"if . ./test.sh; then ./run; fi":        "run test.sh",
	`"$PWD/check.sh" # ./test.sh`:           "check.sh",
	"python3.12 -u check.py test_a.py":      "check.py",
	"uv run check.py":                       "check.py",
	"make -j 4 test":                        "check.sh ci/lint.sh x/ci/y.sh",
	"make -C x":                             "x/ci/y.sh",
	"make -C x again":                       "",
	"npm test":                              "check.sh scripts/verify.js",
	"yarn unit":                             "scripts/verify.js",

	"pytest test_a.py; python -m pytest test_a.py; node --test a.test.js; npx jest a.test.js": "",
	"python main.py --selftest && python src/check.py":                                        "",
	`./greet.sh | grep Hello && test "$(sh greet.sh)" = Hello`:                                "",
	"shellcheck check.sh; echo ./check.sh; test -f ./check.sh":                                "",
	"./bin/test; node_modules/.bin/check; ../check.sh; /check.sh; cd $DIR && ./check.sh":      "",
	"./check.sh 'unclosed": "",
}

func TestScripts(t *testing.T) {
	for command, want := range scripts {
		if got := strings.Join(Scripts(scripted, []loop.Gate{{Command: command}}), " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func FuzzScripts(f *testing.F) {
	for command := range scripts {
		f.Add(command, sampleMakefile)
	}
	f.Add("make", "A = $(A) $(A)\na: $(A)\n\t$(A)")
	f.Fuzz(func(t *testing.T, command, makefile string) {
		fsys := project("Makefile", makefile, "check.sh", "", "ci/lint.sh", "")
		for _, script := range Scripts(fsys, append(Detect(fsys), loop.Gate{Command: command})) {
			if _, err := fs.Stat(fsys, script); err != nil {
				t.Error(err)
			}
		}
	})
}
