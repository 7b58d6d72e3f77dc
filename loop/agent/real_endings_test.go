//go:build real && unix

package agent

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	model "ralph/scripts/modelserver"
)

func TestRealEndings(t *testing.T) {
	for status, want := range map[int]loop.EndingKind{
		http.StatusUnauthorized: loop.Denied, http.StatusTooManyRequests: loop.Limited,
	} {
		t.Run(string(want), func(t *testing.T) {
			eachRealBackend(t, func(b realCLI) {
				b.Log(b.run(want, model.Fail(status)).Ending)
				most := 2 * (maxRetries + 1)
				if want == loop.Denied {
					most *= briefRestarts + 1
				}
				if n := len(b.model.Requests()); n > most {
					b.Errorf("it tried %d times", n)
				}
			})
		})
	}
}

// A CLI that cannot refresh its login for lack of a network often says that the login is at fault.
func TestRealLoginWithNoNetwork(t *testing.T) {
	t.Parallel()
	offline := []string{"unshare", "--user", "--net"}
	if out, err := exec.Command(offline[0], append(offline[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("cannot make a network namespace: %v %s", err, out)
	}
	for name := range strings.FieldsSeq("claude codex copilot gemini pi opencode") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newRealCLI(t, name)
			b.home.ExpireLogin(name)
			b.prefix = offline
			b.Log(b.run(loop.Outage).Ending)
		})
	}
}

func TestRealRefusals(t *testing.T) {
	t.Parallel()
	const tooMany = http.StatusTooManyRequests
	refusal := func(status int, kind, message string, header http.Header) model.Step {
		const body = `{"type":"error","error":{"code":%d,"type":%q,"message":%q}}`
		return model.Refuse(status, fmt.Sprintf(body, status, kind, message), header)
	}
	spent := refusal(tooMany, "insufficient_quota", "You exceeded your current quota.", nil)
	for _, c := range []struct {
		backend string
		refusal model.Step
		want    loop.EndingKind
		fix     string
		resets  bool
	}{
		{backend: "claude", want: loop.Denied, fix: fixModel,
			refusal: refusal(tooMany, "rate_limit_error",
				"Usage credits are required for long context requests.", nil)},
		{backend: "codex", want: loop.Denied, fix: fixModel, refusal: model.Refuse(http.StatusBadRequest,
			`{"detail":"The 'm' model is not supported when using Codex with a ChatGPT account."}`, nil)},
		{backend: "codex", want: loop.Denied, fix: fixCredit, refusal: model.Refuse(tooMany,
			`{"error":{"type":"usage_limit_reached"}}`,
			http.Header{"X-Codex-Rate-Limit-Reached-Type": {"workspace_member_usage_limit_reached"}})},
		{backend: "gemini", want: loop.Limited, resets: true, refusal: refusal(tooMany, "",
			"You have exhausted your capacity on this model. Your quota will reset after 4h28m20s.", nil)},
		{backend: "gemini", want: loop.Outage,
			refusal: refusal(tooMany, "", "No capacity available for model gemini-2.5-pro on the server", nil)},
		{backend: "copilot", want: loop.Denied, fix: fixCredit,
			refusal: refusal(http.StatusPaymentRequired, "quota_exceeded", "You have no quota", nil)},
		{backend: "pi", want: loop.Denied, fix: fixCredit, refusal: spent},
		{backend: "opencode", want: loop.Denied, fix: fixCredit, refusal: spent},
	} {
		t.Run(c.backend, func(t *testing.T) {
			t.Parallel()
			b := newRealCLI(t, c.backend)
			b.home.Connect(c.backend, b.model)
			if c.backend == "claude" {
				b.home.Subscribe()
			}
			ending := b.run(c.want, c.refusal).Ending
			b.Log(ending)
			if ending.Fix != c.fix || ending.ResetsAt.After(time.Now().Add(time.Hour)) != c.resets {
				b.Errorf("the fix is %q, and it resets at %v", ending.Fix, ending.ResetsAt)
			}
		})
	}
}
