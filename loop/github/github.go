// Package github talks to GitHub through the user's own gh program. That program knows the user's login, their GitHub
// host, and which git remote is the project's. gh runs on the user's machine even for a sandboxed loop. After an outage
// or a rate limit, a call waits and tries again for about an hour.
package github

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"ralph/loop"
	"ralph/loop/lazy"
	"ralph/loop/proc"
)

// Client runs gh in one project.
type Client struct {
	Dir string
	// Owner is the id of the loop. If ralph is killed, [proc.Sweep] finds gh's processes by this id.
	Owner string
	// Limits say how long to wait after an outage, and after a rate limit that does not say when it ends.
	Limits loop.Limits
	// Log gets a warning each time the client waits before it tries again. It may be the zero Logger.
	Log zerolog.Logger
}

// ErrNotInstalled is the error of every call on a machine without gh.
var ErrNotInstalled = loop.Problemf("ralph talks to GitHub with gh, which is not installed").
	Fix("install it from https://cli.github.com, and run `gh auth login`")

const (
	callTimeout = 5 * time.Minute
	// exitNeedsLogin is gh's exit code when it has no token.
	exitNeedsLogin = 4
)

// plainOutput holds environment variables that keep the user's settings from changing what gh prints.
var plainOutput = []string{"GH_PROMPT_DISABLED=1", "GH_FORCE_TTY=", "GH_DEBUG=0", "NO_COLOR=1", "CLICOLOR_FORCE=0"}

// run runs gh once, and returns its standard output. If gh exits with an error, run returns the output together with
// that error.
func (c Client) run(ctx context.Context, stdin string, args ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	exit, err := proc.Run(limited, proc.Command{
		Argv: append([]string{"gh"}, args...), Dir: c.Dir, Owner: c.Owner, Env: plainOutput,
		Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr,
	})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", ErrNotInstalled
	case err != nil:
		return "", fmt.Errorf("run gh: %w", err)
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case exit.Stopped:
		return "", &setback{cause: "gh did not end in time"}
	case exit.Code != 0:
		return stdout.String(), failure(exit.Code, stderr.String())
	}
	return stdout.String(), nil
}

// outageWords matches the messages that gh and Go's network code print for a temporary failure.
var outageWords = lazy.Regexp(`HTTP 5\d\d|error connecting to|dial tcp|connection reset|[tT]imeout|\bEOF\b|` +
	`unexpected end of JSON|Something went wrong while executing your query`)

// failure turns the exit code and the message of a failed gh into an error.
func failure(code int, message string) error {
	cause := strings.TrimPrefix(loop.Headline(message), "gh: ")
	switch {
	case code == exitNeedsLogin, strings.Contains(message, "HTTP 401"):
		return loop.Problemf("gh is not logged in to GitHub").Fix("run `gh auth login`, or set GH_TOKEN")
	case strings.Contains(message, "no git remotes"), strings.Contains(message, "none of the git remotes"):
		return loop.Problemf("gh finds no remote of this project on GitHub").
			Fix("add one with `git remote add`, or log in to its host with `gh auth login`")
	case strings.Contains(message, "rate limit"), strings.Contains(message, "submitted too quickly"):
		return &setback{cause: cause, isLimit: true}
	case outageWords().MatchString(message):
		return &setback{cause: cause}
	}
	return &refusal{message}
}

// refusal is a permanent failure, so the call is not tried again.
type refusal struct{ message string }

func (e *refusal) Error() string {
	return "gh failed: " + loop.Excerpt(strings.Join(strings.Fields(strings.TrimPrefix(e.message, "gh: ")), " "), 400)
}

// isRefusal reports whether err is a [refusal] whose message contains the given words.
func isRefusal(err error, words string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(refused.message, words)
}
