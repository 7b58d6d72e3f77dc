package verify

import (
	"testing"
	"testing/synctest"
	"time"

	"ralph/loop"
)

func TestGatesAreTrustedInCompanyOnceTheSlowestHasPassedTwiceAtTheSameTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lint := loop.GateResult{Command: "lint", Passed: true, Wall: time.Second}
		suite := loop.GateResult{Command: "suite", Passed: true, Wall: time.Minute}
		red := loop.GateResult{Command: "suite", Wall: time.Minute}
		crowd := NewCrowd()
		for _, step := range []struct {
			name   string
			after  time.Duration
			result loop.GateResult
			want   bool
		}{
			{"one run", 0, suite, false},
			{"a run after it", time.Minute, suite, false},
			{"a red run beside that", time.Second, red, false},
			{"a quick gate", time.Minute, lint, false},
			{"the quick gate beside itself", 0, lint, false},
			{"a third run", 0, suite, false},
			{"a run beside it", time.Second, suite, true},
		} {
			time.Sleep(step.after)
			crowd.observe(step.result)
			if crowd.areSafeTogether([]loop.GateResult{lint, suite}) != step.want {
				t.Errorf("after %s, the trust is not %v", step.name, step.want)
			}
		}
		crowd.distrust()
		if crowd.areSafeTogether([]loop.GateResult{suite}) {
			t.Error("the gates are trusted after a collision")
		}
	})
}
