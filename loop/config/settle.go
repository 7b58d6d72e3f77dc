package config

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"

	"ralph/loop"
)

// label returns the name of a setting for an error message. The name shows where the user wrote the setting, so it is a
// flag, an environment variable, or a key together with its file. A setting that nobody has set is called "the default
// KEY".
func (d *draft) label(key Key) any {
	switch {
	case d.Given(key):
		return d.Origins[key].label()
	case d.IsDefault(key):
		return "the default " + string(key)
	}
	return string(key) + " in " + d.Origin(key)
}

func (d *draft) contradiction(a, b Key) error {
	return loop.Problemf("%s and %s contradict each other", d.label(a), d.label(b)).Fix("drop one")
}

func (d *draft) outranks(a, b Key) bool { return d.Origins[a].Layer > d.Origins[b].Layer }

// settleAgent updates the choice of agent after a file, the environment or the flags have been read. The parameter
// `below` is the agent that was chosen before. If the backend has changed, settleAgent drops the model and the other
// options that sources of lower precedence gave for the old backend.
func (d *draft) settleAgent(below loop.Agent) error {
	a := &d.agent
	chooser := KeyBackend
	switch {
	case d.outranks(KeyCommand, KeyBackend):
		a.Backend, chooser = loop.BackendCommand, KeyCommand
	case d.outranks(KeyBackend, KeyCommand) && a.Backend != below.Backend:
		a.Command = ""
		delete(d.Origins, KeyCommand)
	case !d.IsDefault(KeyCommand) && !d.outranks(KeyBackend, KeyCommand) && a.Backend != loop.BackendCommand:
		return d.contradiction(KeyBackend, KeyCommand)
	}
	if a.Backend == loop.BackendCommand && a.Command == "" {
		return loop.Problemf("%s asks for a command, and there is none", d.label(KeyBackend)).
			Fix("name the command with --agent-command or %s", KeyCommand)
	}
	if below.Backend == "" || below.Backend == a.Backend {
		return nil
	}
	for key, forget := range map[Key]func(){
		KeyModel:     func() { a.Model = "" },
		keyEffort:    func() { a.Effort = "" },
		keyAgentName: func() { a.Name = "" },
		keyArgs:      func() { a.Args = nil },
		keyMaxTurns:  func() { a.MaxTurns = 0 },
	} {
		if d.outranks(chooser, key) {
			forget()
			delete(d.Origins, key)
		}
	}
	return nil
}

// settle checks the settings against each other and completes the contract.
func (d *draft) settle(flags *pflag.FlagSet) error {
	c := &d.Contract
	c.Agents = append([]loop.Agent{d.agent}, d.fallback...)
	if d.critic.Backend != "" {
		d.critic.IsCritic = true
		c.Agents = append(c.Agents, d.critic)
	}
	if d.outranks(KeyCommand, KeyBackend) {
		d.Origins[KeyBackend] = d.Origins[KeyCommand]
	}
	if d.allowAll {
		c.Permissions.Access = loop.AccessFull
	}
	switch {
	case c.Reviews.After > 0 && c.Reviews.Prompts == nil:
		c.Reviews.Prompts = defaultReviewPrompts()
	case c.Reviews.After == 0 || len(c.Reviews.Prompts) == 0:
		c.Reviews = loop.Reviews{}
	}
	return cmp.Or(d.settleGates(), d.settleLimits(), d.settleSCM(), d.settleSandbox(flags))
}

// exclusive resolves a conflict between two boolean settings that cannot both be on. If both are on, the setting from
// the source with higher precedence turns the other off. It is an error if their sources have the same precedence.
func (d *draft) exclusive(a Key, aOn *bool, b Key, bOn *bool) error {
	switch {
	case !*aOn || !*bOn:
	case d.outranks(a, b):
		*bOn = false
	case d.outranks(b, a):
		*aOn = false
	default:
		return d.contradiction(a, b)
	}
	return nil
}

func (d *draft) settleGates() error {
	c := &d.Contract
	isTest := func(g loop.Gate) bool { return g.Command == d.test.Command }
	if d.test.Command != "" && !d.Given(KeyGates) && !slices.ContainsFunc(c.Gates, isTest) {
		c.Gates = append(c.Gates, d.test)
		if d.outranks(KeyTest, KeyGates) {
			d.Origins[KeyGates] = d.Origins[KeyTest]
		}
	}
	gated := len(c.Gates) > 0
	err := d.exclusive(KeyGates, &gated, keyNoGate, &d.NoGate)
	if !gated {
		c.Gates = nil
		delete(d.Origins, KeyGates)
	}
	return err
}

func (d *draft) settleLimits() error {
	l := &d.Contract.Limits
	if d.IsDefault(KeyIterations) {
		l.Iterations = max(l.Iterations, l.MinIterations)
	}
	if d.IsDefault(keyNetworkMax) {
		l.NetworkMax = max(l.NetworkMax, l.NetworkRetry)
	}
	if d.IsDefault(keyNetworkRetry) {
		l.NetworkRetry = min(l.NetworkMax, l.NetworkRetry)
	}
	above := func(low Key, lowest string, high Key, highest string) error {
		return loop.Problemf("%s (%s) is above %s (%s)", d.label(low), lowest, d.label(high), highest).
			Fix("lower the first or raise the second")
	}
	switch {
	case l.Iterations > 0 && l.MinIterations > l.Iterations:
		return above(KeyMinIterations, show(l.MinIterations), KeyIterations, show(l.Iterations))
	case l.NetworkRetry > l.NetworkMax:
		return above(keyNetworkRetry, show(l.NetworkRetry), keyNetworkMax, show(l.NetworkMax))
	}
	return nil
}

func (d *draft) settleSCM() error {
	scm := &d.Contract.SCM
	uncommitted := !scm.Commit
	if uncommitted && d.Contract.Workers() > 1 {
		return loop.Problemf("%s rules out %s, whose tasks land as commits", d.label(KeyCommit), d.label(KeyWorkers)).
			Fix("drop one")
	}
	if err := cmp.Or(
		d.exclusive(KeyPush, &scm.Push, keySkipPush, &d.SkipPush),
		d.exclusive(KeyPullRequest, &scm.PullRequest, keySkipPush, &d.SkipPush),
		d.exclusive(KeyPullRequest, &scm.PullRequest, KeyCommit, &uncommitted),
		d.exclusive(KeyEachTask, &scm.EachTask, KeyPullRequest, &scm.PullRequest),
		d.exclusive(KeyEachTask, &scm.EachTask, keySkipPush, &d.SkipPush),
		d.exclusive(KeyEachTask, &scm.EachTask, KeyCommit, &uncommitted),
	); err != nil {
		return err
	}
	scm.Commit = !uncommitted
	// An explicit push = false also turns on SkipPush, because that user wants no push at all, not even from `ralph
	// build`.
	d.SkipPush = d.SkipPush || !scm.Push && !d.IsDefault(KeyPush)
	scm.Tasks = slices.DeleteFunc(scm.Tasks, func(task string) bool {
		return task == "commit" && !scm.Commit || task == "push" && d.SkipPush
	})
	if len(scm.Tasks) == 0 {
		scm.Command, scm.Tasks = "", nil
	}
	return nil
}

// settleSandbox turns the sandbox on if another setting needs it, such as --bind. If the sandbox stays off although the
// user gave a flag that applies only to containers, settleSandbox returns an error, so that the loop does not run on
// the host unexpectedly.
func (d *draft) settleSandbox(flags *pflag.FlagSet) error {
	s := &d.Sandbox
	if s.Bind && d.Given(keyBind) && !s.Enabled && !d.outranks(KeySandbox, keyBind) {
		if !d.outranks(keyBind, KeySandbox) {
			return d.contradiction(keyBind, KeySandbox)
		}
		s.Enabled, d.Origins[KeySandbox] = true, d.Origins[keyBind]
	}
	// Choosing Kubernetes as the engine also turns the sandbox on, unless the user has turned the sandbox off with at
	// least the same precedence. A configuration file of the project cannot keep it off.
	if s.OnCluster() && !s.Enabled {
		switch {
		case d.outranks(keyEngine, KeySandbox) || d.Origins[KeySandbox].Project:
			s.Enabled, d.Origins[KeySandbox] = true, d.Origins[keyEngine]
		case d.Given(keyEngine) && !d.outranks(KeySandbox, keyEngine):
			return d.contradiction(keyEngine, KeySandbox)
		}
	}
	if s.Enabled || flags == nil || flags.Lookup("sandbox") == nil {
		return nil
	}
	for _, r := range d.sandboxRows() {
		if r.key != KeySandbox && r.key != keyBind && d.Origins[r.key].Layer == layerFlag {
			return loop.Problemf("%s has no effect on the host", d.label(r.key)).Fix("add %s", loop.TermSandbox)
		}
	}
	return nil
}
