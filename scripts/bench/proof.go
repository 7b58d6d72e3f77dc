//go:build unix

package main

import (
	"fmt"
	"maps"
	"time"

	"ralph/loop"
	"ralph/scripts/bench/act"
)

// testFiles is the number of test files in a suite. The suite's task changes only one of them.
const testFiles = 100

// suite describes a project with many test files, for the benchmarks of proof. The agent's task there is to fix a fault
// in the code, and to add a test to the first test file.
type suite struct {
	needs, gate string
	files       map[string]string
	// name and test are the format strings for a test file's name and for its content. Both take the file's number. The
	// format `test` also takes the milliseconds that the test should last.
	name, test string
	// code names the file that has the fault, and comment is the mark that starts a comment there. newTest is the text
	// of a test that reveals the fault.
	code, comment, newTest string
}

func goSuite() suite {
	return suite{
		needs: "go", gate: "go test -count=1 ./...", code: "calc.go", comment: "//", name: "part%d_test.go",
		files: map[string]string{
			"go.mod":  "module calc\n\ngo 1.22\n",
			"calc.go": "package calc\n\nfunc Double(n int) int { return n + 2 }\n",
		},
		test: "package calc\n\nimport (\n\t\"testing\"\n\t\"time\"\n)\n\nfunc TestPart%d(t *testing.T) {\n" +
			"\ttime.Sleep(%d * time.Millisecond)\n\tif Double(2) != 4 {\n\t\tt.Fail()\n\t}\n}\n",
		newTest: "func TestMore(t *testing.T) {\n\tif Double(21) != 42 {\n\t\tt.Fail()\n\t}\n}",
	}
}

func nodeSuite() suite {
	return suite{
		needs: "node", gate: "node --test", code: "calc.js", comment: "//", name: "test/part%d.test.js",
		files: map[string]string{"calc.js": "exports.double = (n) => n + 2\n"},
		test: "const test = require('node:test'), assert = require('node:assert'), calc = require('../calc.js')\n" +
			"test('part %d', async () => {\n  await new Promise((done) => setTimeout(done, %d))\n" +
			"  assert.equal(calc.double(2), 4)\n})\n",
		newTest: "test('more', () => assert.equal(calc.double(21), 42))",
	}
}

func pytestSuite() suite {
	return suite{
		needs: "pytest", gate: "pytest", code: "calc.py", comment: "#", name: "tests/test_part%d.py",
		files: map[string]string{
			".gitignore": "__pycache__/\n",
			"pytest.ini": "[pytest]\npythonpath = .\n",
			"calc.py":    "def double(n):\n    return n + 2\n",
		},
		test: "import time\nimport calc\n\n" +
			"def test_part%d():\n    time.sleep(%d / 1000)\n    assert calc.double(2) == 4\n",
		newTest: "def test_more():\n    assert calc.double(21) == 42",
	}
}

// proofRow returns a benchmark that measures ralph's time from the agent's claim until the critic is called. It
// compares that time with one run of the gate. The parameter `each` is how long each test file takes.
func proofRow(name, what string, s suite, each time.Duration, t target) row {
	return row{
		name: name, what: what, unit: "s", rounds: few, target: t, tool: s.needs,
		ralph: s.judged(each), floor: side{name: "the gate", trial: s.gateAlone(each)},
	}
}

// claimed is the name of a file that a suite's agent creates as its last step. The file's time shows when the agent
// made its claim.
const claimed = "claimed"

func (s suite) job(each time.Duration) job {
	seed := maps.Clone(s.files)
	// A comment with the current time is added to the code, so that no build cache or test cache has seen this code
	// before.
	seed[s.code] += fmt.Sprintln(s.comment, time.Now().UnixNano())
	for i := range testFiles {
		seed[fmt.Sprintf(s.name, i)] = fmt.Sprintf(s.test, i, each.Milliseconds())
	}
	// The fix adds parentheses, so that the file's size changes. Otherwise Python may reuse the bytecode that it
	// compiled in the same second.
	script := edit("s/n + 2/(n * 2)/", s.code) + add(fmt.Sprintf(s.name, 0), s.newTest) + `touch "$HOME/` + claimed +
		`"`
	return job{iterations: 1, tasks: 1, gate: s.gate, seed: seed, commit: true, act: act.Act{Script: script}}
}

func (s suite) judged(each time.Duration) trial {
	return func(l *lab) probe {
		return func() float64 {
			p, argv := l.prepare(ralph, s.job(each))
			defer p.discard()
			p.run(argv...)
			if work := p.onlyWork(); work.Proof != loop.Tested {
				p.failf("the task is %q, not tested: %q", work.Proof, work.Doubts)
			}
			return p.changedAt(act.Reviewed).Sub(p.changedAt(claimed)).Seconds()
		}
	}
}

// gateAlone returns a benchmark that times the gate without ralph, after the change that the agent would make. For a
// fair comparison, the gate first runs once before the change, as it does under ralph.
func (s suite) gateAlone(each time.Duration) trial {
	return func(l *lab) probe {
		return func() float64 {
			j := s.job(each)
			p, _ := l.prepare(ralph, j)
			defer p.discard()
			p.sh(s.gate)
			p.sh(j.act.Script)
			return p.sh(s.gate).wall.Seconds()
		}
	}
}
