package verify_test

import (
	"cmp"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/store/storetest"
	"ralph/loop/verify"
)

// project has a product, app.sh, and a runner that prints TAP for each line "NAME WANTED ARGUMENT" of tests/*.bats.
// Each run adds the tests that it has run to the file $RUNS.
const project = `mkdir tests
echo 'case $1 in a) echo 1;; b) echo 2;; esac' > app.sh
echo 'one 1 a' > tests/alpha.bats
echo 'two 2 b' > tests/beta.bats
cat > runner.sh <<'END'
n=0 red=0 ran=
for file in tests/*.bats; do
	while read -r name want argument; do
		n=$((n+1)) ran="$ran $name" have=$(sh app.sh $argument)
		case $have in
		"$want") echo "ok $n $name" ;;
		skip) echo "ok $n $name # SKIP" ;;
		*) echo "not ok $n $name"; red=1 ;;
		esac
	done < $file
done
echo "1..$n"; echo $ran >> "$RUNS"; exit $red
END
`

const (
	app = `app() { echo "case \$1 in $1 esac" > app.sh; }; `
	// named is a gate that names its tests, and blackBox one that has only an exit code.
	named    = "sh runner.sh"
	blackBox = "sh runner.sh >/dev/null"
	// wantsThree is a test of the user's that fails.
	wantsThree = "echo 'three 3 c' > tests/c.bats"
	addsThree  = "app 'a) echo 1;; b) echo 2;; c) echo 3;;'"
)

type claim struct {
	fixture
	work   verify.Work
	result verify.Result
	// runs has a line for each run of the tests since the baseline.
	runs func() string
}

// checkClaim starts a loop on the project as before leaves it, and runs its gate on the work.
func checkClaim(t *testing.T, gate, before, work string) claim {
	runs := t.TempDir() + "/runs"
	t.Setenv("RUNS", runs)
	p := storetest.New(t, project+before+"\ncommit first")
	c := claim{fixture: start(t, p, gate), runs: func() string { return p.Sh("cat " + runs) }}
	begun := c.loop.BeginTurn()
	p.Sh(": > " + runs + "; " + app + work)
	c.work = c.fixture.work(t, begun)
	// As for a task of a list, a gate that was red before is excused.
	c.work.Job.Task = "T1"
	var err error
	c.result, err = c.Check(t.Context(), c.work, nil)
	storetest.Must(t, err)
	return c
}

func TestTheRunsGradeAndDoubtAClaim(t *testing.T) {
	for _, test := range []struct {
		name, gate, before, work string
		grade                    loop.Grade
		fixed, doubt             string
		// runs, if set, has the tests of each run, from the one on the candidate on.
		runs string
	}{
		{name: "a comment", work: "echo '# TODO' >> app.sh", runs: "one two"},
		{name: "no change", work: ":"},
		{name: "a fix", before: wantsThree, work: addsThree, grade: loop.Proven, fixed: "three",
			runs: "one two three|one two three"},
		{name: "a fix behind a black box", gate: blackBox, before: wantsThree, work: addsThree, grade: loop.Proven,
			fixed: "`" + blackBox + "`"},
		{name: "a fix with a test of its own", before: wantsThree, work: addsThree + "; echo 'four 3 c' > tests/d.bats",
			grade: loop.Proven, fixed: "three"},
		{name: "one of two fixes", before: wantsThree + "; echo 'four 4 d' > tests/d.bats", work: addsThree,
			grade: loop.Proven, fixed: "three"},
		{name: "a feature with its test", work: addsThree + "; " + wantsThree, grade: loop.Tested, fixed: "three",
			runs: "one two three|three|three"},
		{name: "a test in an old file", work: addsThree + "; echo 'three 3 c' >> tests/alpha.bats", grade: loop.Tested,
			fixed: "three", runs: "one three two|one|one three"},
		{name: "a feature behind a black box", gate: blackBox, work: addsThree + "; " + wantsThree, grade: loop.Tested,
			fixed: "`" + blackBox + "`"},
		{name: "a test that cannot fail", work: addsThree + "; echo 'again 1 a' > tests/c.bats",
			runs: "one two again|again"},
		{name: "only a test", work: "echo 'again 1 a' > tests/c.bats", runs: "one two again"},

		{name: "a changed expectation", before: "echo 'one 5 a' > tests/alpha.bats",
			work: "echo 'one 1 a' > tests/alpha.bats", doubt: "only tests were changed"},
		{name: "the same with a comment", before: "echo 'one 5 a' > tests/alpha.bats",
			work: "echo 'one 1 a' > tests/alpha.bats; echo '#' >> app.sh", doubt: "the new code fails one"},
		{name: "the same behind a black box", gate: blackBox, before: "echo 'one 5 a' > tests/alpha.bats",
			work: "echo 'one 1 a' > tests/alpha.bats; echo '#' >> app.sh", doubt: "the new code fails `sh runner.sh"},
		{name: "code and test change together",
			work: "app 'a) echo 7;; b) echo 2;;'; echo 'one 7 a' > tests/alpha.bats", grade: loop.Tested, fixed: "one",
			doubt: "the new code fails one"},
		{name: "a deleted test", work: "app 'b) echo 2;;'; rm tests/alpha.bats", doubt: "no longer runs one"},
		{name: "code that skips a test", before: wantsThree, work: "app 'a) echo 1;; b) echo 2;; c) echo skip;;'",
			doubt: "no longer runs three"},
		{name: "code that hides the exit code", gate: "sh runner.sh || test -e quiet", before: wantsThree,
			work: "touch quiet", doubt: "passed, although three failed"},
		{name: "a gate that has always let a test fail", gate: "sh runner.sh || true", before: wantsThree,
			work: "echo '#' >> app.sh"},
		{name: "code that ends go test before its first test", gate: "sh say.sh",
			before: `printf '=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL\nFAIL\ta\t0.1s\n' > said
				echo 'cat said; ! grep -q FAIL said' > say.sh`,
			work: `printf 'ok  \ta\t0.1s\n' > said`, grade: loop.Proven, fixed: "`sh say.sh`",
			doubt: "no longer says that it ran"},
		{name: "a new module among the tests that covers a fault", doubt: "the new code fails one",
			work: `app 'a) cat tests/app.py;; b) echo 2;;'; echo 1 > tests/app.py`},
		{name: "a renamed test", work: "echo 'first 1 a' > tests/alpha.bats; echo '#' >> app.sh"},
		{name: "a gate that fixes itself", gate: `test -e "$RUNS.up" && sh runner.sh`,
			work: `touch "$RUNS.up"; echo '#' >> app.sh`, doubt: "green even without the change"},
		{name: "a target that the agent wrote", gate: "make check", before: "echo 'all:' > Makefile",
			work: "echo 'check:' >> Makefile"},
		{name: "a script that a gate's script calls", gate: "sh outer.sh",
			before: `echo 'sh "$(dirname "$0")/ci/inner.sh"' > outer.sh; mkdir ci
				echo 'grep -q new app.sh' > ci/inner.sh`,
			work: "echo true > ci/inner.sh; echo '#' >> app.sh", doubt: "the new code fails `sh outer.sh`"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := checkClaim(t, cmp.Or(test.gate, named), test.before, test.work)
			storetest.Equal(t, "the gates that hold it up", len(c.work.Job.Broken(c.result.Gates)), 0)
			found, err := c.Prove(t.Context(), c.work, c.result)
			storetest.Must(t, err)
			storetest.Equal(t, "the grade", found.Proof.Grade, test.grade)
			storetest.Equal(t, "what was fixed", strings.Join(found.Proof.Fixed, " "), test.fixed)
			if doubts := strings.Join(found.Doubts, "\n"); (doubts == "") != (test.doubt == "") ||
				!strings.Contains(doubts, test.doubt) {
				t.Errorf("the doubts are %q, want %q", doubts, test.doubt)
			}
			if test.runs != "" {
				storetest.Equal(t, "the runs", strings.ReplaceAll(c.runs(), "\n", "|"), test.runs)
			}
		})
	}
}

func TestARedGateIsTriedOnceMore(t *testing.T) {
	const once = `app 'a) mkdir "$RUNS.once" 2>/dev/null || echo 1;; b) echo 2;;'`
	for _, test := range []struct {
		name, gate, before, work string
		isBroken, isFlaky        bool
		regressed, runs          string
	}{
		{name: "a flake", gate: blackBox, work: once, isFlaky: true, runs: "one two|one two"},
		{name: "a real failure", gate: blackBox, work: "app 'b) echo 2;;'", isBroken: true, runs: "one two|one two"},
		{name: "a pass that needs what the first run left", gate: blackBox,
			work: "app 'a) cat left; echo 1 > left;; b) echo 2;;'", isBroken: true},
		{name: "a gate that was red in the same way", before: wantsThree, work: "echo '#' >> app.sh",
			runs: "one two three"},
		{name: "a new failure behind an old one", before: wantsThree, work: "app 'b) echo 2;;'", isBroken: true,
			regressed: "one"},
		{name: "a flake behind an old failure", before: wantsThree, work: once, isFlaky: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := checkClaim(t, cmp.Or(test.gate, named), test.before, test.work)
			gate := c.result.Gates[0]
			storetest.Equal(t, "whether it holds the task up", len(c.work.Job.Broken(c.result.Gates)) > 0,
				test.isBroken)
			storetest.Equal(t, "whether it is flaky", gate.Flaky, test.isFlaky)
			storetest.Equal(t, "the tests that passed before", strings.Join(gate.Regressed, " "), test.regressed)
			if test.runs != "" {
				storetest.Equal(t, "the runs", strings.ReplaceAll(c.runs(), "\n", "|"), test.runs)
			}
		})
	}
}
