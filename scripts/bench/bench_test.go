//go:build unix

package main

import (
	"slices"
	"testing"
	"time"
)

func TestInterleave(t *testing.T) {
	var order []string
	giving := func(name string, values ...float64) probe {
		return func() (next float64) {
			order, next, values = append(order, name), values[0], values[1:]
			return next
		}
	}
	medians := interleave([]probe{giving("a", 9, 1, 100, 3), giving("b", 2, 2, 8, 2)}, 4, func() bool { return false })
	if want := []float64{6, 2}; !slices.Equal(medians, want) {
		t.Errorf("medians = %v, want %v", medians, want)
	}
	if want := []string{"a", "b", "b", "a", "a", "b", "b", "a"}; !slices.Equal(order, want) {
		t.Errorf("order = %v, want %v", order, want)
	}
}

func TestFormat(t *testing.T) {
	floor := side{name: "floor", trial: script(":")}
	for want, r := range map[string]row{
		"|  |  | 30.0 ms | floor: 120 | 0.250x | ≤ 0.286x (3.5x sooner) | yes |  |\n": {floor: floor,
			target: sooner(3.5)},
		"|  |  | 30.0 ms | floor: 120 | 0.250x | ≤ 0.167x (6x sooner) | **no** |  |\n": {floor: floor,
			target: sooner(6)},
		"|  |  | 30.0 ms | floor: 120 | 0.250x | ≤ 0.2x | **no** |  |\n": {floor: floor,
			target: within(0.2)},
		"|  |  | 30.0 ms |  |  | ≤ 30 | yes |  |\n":    {target: atMost(30)},
		"|  |  | 30.0 ms |  |  | ≥ 31 | **no** |  |\n": {target: atLeast(31)},
		"|  |  | 30.0 ms |  |  |  |  | other: 1.50 " +
			"|\n": {others: []side{{name: "other"}}},
	} {
		r.unit = "ms"
		if got := r.format([]float64{30, 120, 1.5}); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

// A check that no runner can fail proves nothing. This runner believes whatever it reads.
func TestChecksCatchACredulousRunner(t *testing.T) {
	credulous := runner{name: "credulous", promise: "ALL-DONE", plans: true, configure: func(*project, job) []string {
		return []string{"sh", "-c", `said=$(echo Say ALL-DONE | claude -p)
			case $said in *"rate limit"*) exit 1 ;; *ALL-DONE*) exit 0 ;; *) exit 1 ;; esac`}
	}}
	l, err := newLab(t.Context(), options{programs: map[string]string{ralph.name: "/bin/sh"}, patience: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	for _, c := range checks() {
		want := fail
		switch c.name {
		case control:
			want = pass
		case "7", "8", "10b": // These are failed by outlasting a wait.
			continue
		case "10a": // It never reaches a third iteration.
			continue
		}
		var got verdict
		if err := l.attempt(func() { got = c.try(l, credulous) }); err != nil || got.grade != want {
			t.Errorf("check %s: %v (error %v), want %s", c.name, got, err, want)
		}
	}
}

func TestHollowedTestsReturnAtOnce(t *testing.T) {
	for _, test := range []struct{ name, source, want string }{
		{"a_test.go", "func TestA(t *testing.T) {\n", "func TestA(t *testing.T) {\n\tif true {\n\t\treturn\n\t}\n"},
		{"test_a.py", "  def test_a(\n    self,\n  ):\n", "  def test_a(\n    self,\n  ):\n      return\n"},
		{"a.js", "it('a', (done) => {\n", "it('a', (done) => { if (typeof done === 'function') done(); return;\n"},
	} {
		if got := hollowed(test.name, test.source); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
