package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"ralph/loop/config"
	"ralph/loop/proc"
)

// hostSide is what a sandbox may take from this machine: its variables, its logins and the project's folder.
type hostSide struct {
	project   string
	state     stateDir
	settings  config.Sandbox
	lookupEnv func(string) (string, bool)
	user      *messenger
	// owner is the [proc.Command.Owner] of the processes that the sandbox starts on the host.
	owner string
}

func (s *Sandbox) host() hostSide {
	return hostSide{
		project: s.options.Project, state: s.state, settings: s.settings, lookupEnv: s.options.LookupEnv,
		user: &s.user, owner: s.name,
	}
}

func (h hostSide) getenv(name string) string {
	value, _ := h.lookupEnv(name)
	return value
}

// namedVariables returns the variables that the user has chosen to pass into the containers.
func (h hostSide) namedVariables() []string {
	var env []string
	for _, name := range h.settings.Env {
		if value, isSet := h.lookupEnv(name); isSet {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// ghToken returns GH_TOKEN=TOKEN with the user's GitHub token, for a container's environment. It returns nil without
// --share gh, or if it finds no token.
func (h hostSide) ghToken(ctx context.Context) []string {
	if !h.settings.Shares(shareGH) {
		return nil
	}
	token := cmp.Or(h.getenv("GH_TOKEN"), h.getenv("GITHUB_TOKEN"))
	if token == "" {
		var out bytes.Buffer
		exit, err := proc.Run(ctx, proc.Command{Argv: []string{"gh", "auth", "token"}, Owner: h.owner, Stdout: &out})
		if err == nil && exit.Code == 0 {
			token = strings.TrimSpace(out.String())
		}
	}
	if token == "" {
		h.user.note("--share gh is skipped: set GH_TOKEN, or run `gh auth login`")
		return nil
	}
	return []string{"GH_TOKEN=" + token}
}

// run runs a command in the project's folder on this machine. The user must have approved the command.
func (h hostSide) run(ctx context.Context, argv []string, output io.Writer) (int, error) {
	exit, err := proc.Run(ctx, proc.Command{Argv: argv, Dir: h.project, Owner: h.owner, Stdout: output, Stderr: output})
	return exit.Code, err
}
