//go:build unix

package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/loop"
)

const lostLogin = `echo '{"type":"result","is_error":true,"api_error_status":401,"result":"OAuth token has expired"}'`

func TestAFailedStartIsTriedAgain(t *testing.T) {
	for fault, starts := range map[string]int{
		lostLogin:                      briefRestarts + 1,
		"echo 'cannot start here' >&2": briefRestarts + 1,
		"kill -9 $$":                   briefRestarts + 1,
		"echo 'Error: Cannot find module ./network.js' >&2": updateRestarts + 1,
		"exec no-such-interpreter":                          updateRestarts + 1,
		"echo 'Invalid API key' >&2":                        1,
		"echo 'unknown option --x' >&2":                     1,
		"echo 'Your credit balance is too low' >&2":         1,
	} {
		req := standIn(t, "claude", "printf x >>starts; "+fault+"; exit 1")
		r := Run(t.Context(), req)
		got := len(readSmall(filepath.Join(req.Dir, "starts")))
		if got != starts || r.Ending.Kind != loop.Denied || r.Worked {
			t.Errorf("%s: %+v after %d starts, want denied after %d", fault, r, got, starts)
		}
		req = standIn(t, "claude", "if mkdir once; then "+fault+"; exit 1; fi; stream")
		if r := Run(t.Context(), req); (r.Ending.Kind == loop.Finished) != (starts > 1) {
			t.Errorf("%s, once: %v", fault, r.Ending)
		}
	}
}

func TestACLIThatIsMissingForAMoment(t *testing.T) {
	req := standIn(t, "claude", "stream")
	cli := req.Agent.Command
	req.Agent.Command += "-updated"
	req.OnEvent = func(Event) { _ = os.Rename(cli, req.Agent.Command) }
	if r := Run(t.Context(), req); r.Ending.Kind != loop.Finished {
		t.Error(r.Ending)
	}
}

func TestThePauseBeforeARestartCanBeCutShort(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	req := standIn(t, "claude", "exit 1")
	req.Pause, req.OnEvent = time.Hour, func(Event) { cancel() }
	if r := Run(ctx, req); r.Ending.Kind != loop.Aborted {
		t.Error(r.Ending)
	}
}

func TestALoginThatIsLostAfterWorkIsAnOutage(t *testing.T) {
	r := Run(t.Context(), standIn(t, "claude", "stream | sed '$d'; "+lostLogin))
	if r.Ending.Kind != loop.Outage || r.Usage.Tokens() == 0 {
		t.Errorf("result = %+v", r)
	}
}

func TestACommandThatHasWorkedIsNotStartedAgain(t *testing.T) {
	req := standIn(t, loop.BackendCommand, "printf x >>starts; echo Working.; no-such-program")
	Run(t.Context(), req)
	if len(readSmall(filepath.Join(req.Dir, "starts"))) != 1 {
		t.Error("it was started again")
	}
}

func TestGeminisDebugLogTellsALostNetworkFromALostLogin(t *testing.T) {
	for why, want := range map[string]loop.EndingKind{"EAI_AGAIN": loop.Outage, "invalid_grant": loop.Denied} {
		req := standIn(t, "gemini", `echo "Cached credentials are not valid: `+why+`" >"$GEMINI_DEBUG_LOG_FILE"
			echo 'Manual authorization is required. Please log in.' >&2; exit 41`)
		if r := Run(t.Context(), req); r.Ending.Kind != want {
			t.Errorf("%s: %+v", why, r.Ending)
		}
	}
}

func TestOnlyBoundedRetriesAreLeftToTheCLI(t *testing.T) {
	codex := func(words string) string { return `{"type":"error","message":"Reconnecting... ` + words + `"}` }
	for _, c := range []struct {
		backend, notice string
		allowed         int
	}{
		{"codex", codex("2/5 (stream disconnected before completion)"), maxReconnections},
		{"codex", codex("2/5 (last status: 429)"), maxRetries},
		{"codex", codex("waiting for network (Connection failed)"), maxRetries},
		{"pi", `{"type":"auto_retry_start","errorMessage":"Connection error."}`, maxReconnections},
		{"copilot", `{"type":"model.call_failure","data":{"statusCode":502}}`, maxReconnections},
	} {
		tr, stdout := newPlayback(c.backend, Request{})
		_, _ = stdout.Write([]byte(strings.Repeat(c.notice+"\n", c.allowed)))
		early := tr.watchdog.reason.Load() != nil
		_, _ = stdout.Write([]byte(c.notice + "\n"))
		if early || tr.watchdog.reason.Load() == nil {
			t.Errorf("%s was not stopped after exactly %d of %s", c.backend, c.allowed, c.notice)
		}
	}
}
