package agent

import (
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
)

// cause is a family of errors that end a run in the same way and have the same fix. An error belongs to the family if
// its HTTP status is in `statuses`. Unless the status is 500 or above, it also belongs if its message contains one of
// the `phrases`, which are in lower case.
type cause struct {
	kind     loop.EndingKind
	fix      string
	statuses []int64
	phrases  []string
}

func (c cause) matches(status int64, lowerMessage string) bool {
	isInMessage := func(phrase string) bool { return strings.Contains(lowerMessage, phrase) }
	// The phrases are not tried on a server error (status 500 or above), because a failing service may say anything.
	// For example, it may say that authentication is down, which does not mean that the login is wrong.
	return slices.Contains(c.statuses, status) || status < 500 && slices.ContainsFunc(c.phrases, isInMessage)
}

const (
	fixAccount   = "ask whoever runs the account to restore access, or choose another --backend"
	fixCredit    = "add credit to the account or raise its spending cap, or choose another --backend"
	fixModel     = "choose a model that your account has, with --model"
	fixArguments = "check --agent, --effort and --agent-arg, or update the agent's CLI"
	fixRoot      = "use --sandbox, or run ralph as a user other than root"
	fixCommand   = "check that the agent's command is installed and executable"
	fixStart     = "run the agent's CLI by hand to see why it does not start"
)

func (b Backend) missingFix() string {
	if b.Name == loop.BackendCommand {
		return fixCommand
	}
	return b.InstallHint()
}

func (b Backend) loginFix() string {
	return fmt.Sprintf("log in with `%s`, or check %s", strings.Join(b.Login.Command, " "), b.KeyVariable())
}

func (b Backend) keyFix() string {
	return fmt.Sprintf("check %s, or log in with `%s`", b.KeyVariable(), strings.Join(b.Login.Command, " "))
}

// causes returns the known families of errors. An error belongs to the first family that it matches, so the order
// matters. For example, a service may answer 429 when an account has no credit, and that must not be taken for a rate
// limit.
func (b Backend) causes() []cause {
	return []cause{
		{kind: loop.Denied, fix: fixModel, phrases: []string{
			"credits required", "credits are required", "requires usage credits", "extra usage is required",
			"model is not supported", "model_not_supported", "limit: 0,",
		}},
		{kind: loop.Overflow, statuses: []int64{413}, phrases: []string{
			"prompt is too long", "prompt_too_long", "context length", "context_length", "context window",
			"context_limit", "contextoverflow", "maximum number of tokens", "input_too_large",
		}},
		{kind: loop.Denied, fix: fixAccount, phrases: []string{
			"has been disabled", "has disabled", "is disabled", "deactivated", "suspended", "does not have access",
			"org_not_allowed", "access denied by", "not licensed", "account is not authorized", "not authorized to use",
			"trial paused", "with your chatgpt plan", "seat type", "location is not supported", "not eligible for",
			"account is on hold", "organization doesn't allow",
		}},
		{kind: loop.Denied, fix: fixCredit, phrases: []string{
			"spend cap", "spending cap", "spend limit", "spending limit", "additional usage limit", "ai credits",
			"out of usage credits", "out of extra usage", "workspace credit limit",
			"ask your workspace admin to increase",
		}},
		{kind: loop.Limited, phrases: []string{
			"usage limit", "usage_limit", "daily quota", "quota exceeded for", "retry in", "exhausted your capacity",
			"quota will reset", "quota_exhausted", "more free usage",
		}},
		{kind: loop.Denied, fix: fixCredit, statuses: []int64{402}, phrases: []string{
			"billing_error", "credit balance", "insufficient_quota", "quota exceeded", "exceeded your current quota",
			"insufficient credit", "insufficient balance", "out of credits",
		}},
		{kind: loop.Outage, phrases: []string{"no capacity available", "capacity exceeded", "model_capacity_"}},
		{kind: loop.Limited, statuses: []int64{429}, phrases: []string{
			"rate limit", "rate_limit", "too many requests", "resource_exhausted", "resource has been exhausted",
			"resource exhausted", "hit your", "limit reached", "reached your", "used your included",
			"temporarily limiting requests", "free usage exceeded",
		}},
		{kind: loop.Denied, fix: b.loginFix(), phrases: []string{"run /login"}},
		// A rejected API key gets its own advice for the user, keyFix. ralph starts a CLI again if the advice is
		// loginFix, because a login may work once it is refreshed. A rejected key would only be rejected again.
		{kind: loop.Denied, fix: b.keyFix(), phrases: []string{
			"invalid api key", "incorrect api key", "api key not valid", "invalid x-api-key",
		}},
		{kind: loop.Denied, fix: b.loginFix(), statuses: []int64{401, 403}},
		// Network errors are matched before the phrases about logins, because a service that could not be reached
		// cannot have refused the login.
		{kind: loop.Outage, phrases: []string{
			"fetch failed", "error sending request", "econnrefused", "econnreset", "enotfound", "eai_again",
			"etimedout", "enetunreach", "ehostunreach", "socket hang up", "could not connect", "couldn't connect",
			"cannot connect", "unable to connect", "cannot reach", "can't reach", "temporary network issue",
			"holding the refresh lock", "process is refreshing it",
		}},
		{kind: loop.Denied, fix: b.loginFix(), phrases: []string{
			"authenticat", "unauthorized", "api key", "not logged in", "/login", "log in", "sign in", "auth method",
			"missing environment variable", "providerautherror", "login failed", "login expired", "token expired",
			"invalid_grant", "refresh failed", "failed to refresh", "not be refreshed", "not refresh your login",
			"token revoked", "token has been revoked",
		}},
		{kind: loop.Denied, fix: fixModel, statuses: []int64{404}, phrases: []string{
			"model_not_found", "modelnotfound", "model not found", "requested model", "unknown model", "--list-models",
			"from --model",
		}},
		{kind: loop.Outage, statuses: []int64{408, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529}, phrases: []string{
			"server_error", "server returned an error", "overloaded", "high demand", "at capacity", "unavailable",
			"connection", "network", "timed out", "stream disconnected", "finish_reason", "finish reason",
			"routing discovery failed",
		}},
	}
}

// startCauses returns the reasons for which a CLI may exit before it calls its model. They are tried before the other
// causes, because the help text or stack trace that follows such an error may mention anything.
func (b Backend) startCauses() []cause {
	return []cause{
		{kind: loop.Denied, fix: fixRoot, phrases: []string{"root/sudo"}},
		{kind: loop.Denied, fix: fixArguments, phrases: []string{
			"unknown option", "unknown argument", "unexpected argument", "invalid value", "is invalid. allowed",
			"requires --", "positionals:", "no such agent", "available agents", "trusted directory",
			"error loading config", "required mcp servers", "invalid flag",
		}},
		// These errors mean that some of the CLI's own files are missing, which happens for a moment while the CLI is
		// being updated. They are treated like a missing CLI, so ralph waits and starts the CLI again.
		{kind: loop.Denied, fix: b.missingFix(), phrases: []string{
			"cannot find module", "err_module_not_found", "native binary not installed", "missing optional dependency",
		}},
	}
}
