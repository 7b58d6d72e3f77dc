// Package install connects ralph to agents and editors: the MCP server, hooks,
// slash commands, skills and custom agents, each in the client's own format.
//
// A client is a list of parts. Install adds the parts whose place is free and
// records them in a ledger; uninstall removes those that are still as written.
package install

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"ralph/loop"
)

// Options say where to install.
type Options struct {
	// Project is the project's root; empty installs for the user.
	Project string
	// Home is the user's folder, and StateDir ralph's.
	Home, StateDir string
	// Binary is the running ralph.
	Binary string
	Getenv func(string) string
}

// Install plans to connect the named clients or, if none is named, those that are found.
func Install(names []string, options Options) (*Plan, error) {
	s := newSite(options)
	chosen, err := choose(names, s, func(c client) bool { return c.found(s) })
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		return nil, loop.Problemf("found no client on this machine").Fix("name one of %s", strings.Join(Clients(), ", "))
	}
	plan, err := newPlan(options.StateDir)
	for _, c := range chosen {
		if err == nil {
			err = plan.install(c, s)
		}
	}
	return plan, err
}

// Uninstall plans to disconnect the named clients or, if none is named, those that install connected.
func Uninstall(names []string, options Options) (*Plan, error) {
	s := newSite(options)
	plan, err := newPlan(options.StateDir)
	if err != nil {
		return nil, err
	}
	chosen, err := choose(names, s, func(c client) bool {
		return slices.ContainsFunc(plan.ledger.Records, func(r record) bool { return r.Client == c.name && r.Project == s.Project })
	})
	for _, c := range chosen {
		if err == nil {
			err = plan.uninstall(c, s)
		}
	}
	return plan, err
}

func (p *Plan) install(c client, s site) error {
	result := Result{Client: c.name, Files: []string{}, Next: c.next}
	wanted, old := c.parts(s, c.dir(s)), p.ledger.take(c.name, s.Project)
	stale := slices.DeleteFunc(slices.Clone(old), func(o part) bool {
		return !slices.ContainsFunc(wanted, o.samePlace) && len(p.ledger.sharing(o)) > 0
	})
	for _, part := range wanted {
		stale = append(stale, p.ledger.sharing(part)...)
	}
	for _, part := range stale {
		if !slices.ContainsFunc(wanted, part.equal) {
			if err := p.remove(part, &result); err != nil {
				return err
			}
		}
	}
	r := record{Client: c.name, Project: s.Project, Binary: s.command}
	for _, part := range wanted {
		found, err := p.add(part, &result)
		if err != nil {
			return err
		}
		earlier := slices.IndexFunc(old, part.samePlace)
		switch {
		case found == different && earlier >= 0:
			r.Parts = append(r.Parts, old[earlier])
			result.Kept = append(result.Kept, part.String()+", which you have changed; remove it and install again to get ralph's")
		case found == different:
			result.Kept = append(result.Kept, part.String()+", which ralph did not write; remove it and install again to get ralph's")
		case found == absent || earlier >= 0 || !part.Common:
			r.Parts = append(r.Parts, part)
		}
	}
	p.ledger.put(r)
	p.Results = append(p.Results, result)
	return nil
}

func (p *Plan) uninstall(c client, s site) error {
	result := Result{Client: c.name, Files: []string{}}
	recorded := p.ledger.take(c.name, s.Project)
	// What install would write is ralph's too, as when a teammate committed it.
	known := slices.DeleteFunc(c.parts(s, c.dir(s)), func(part part) bool { return part.Common })
	shared := func(part part) bool { return len(p.ledger.sharing(part)) > 0 }
	for _, part := range slices.DeleteFunc(slices.Concat(recorded, known), shared) {
		if err := p.remove(part, &result); err != nil {
			return err
		}
	}
	for _, part := range slices.DeleteFunc(recorded, shared) {
		if _, found, _ := p.find(part); found == different {
			result.Kept = append(result.Kept, part.String()+", which you have changed")
		}
	}
	p.Results = append(p.Results, result)
	return nil
}

// Installation is a client that install has connected.
type Installation struct {
	Client string
	// Project is empty for the user's own installation.
	Project string
	// Binary is the ralph that the client runs.
	Binary string
	// Problem is empty if all is well. Fix is the command that cures it.
	Problem, Fix string
}

// Installed lists the user's installations and those of the given project, and checks each.
func Installed(stateDir, project string) ([]Installation, error) {
	plan, err := newPlan(stateDir)
	if err != nil {
		return nil, err
	}
	var all []Installation
	for _, r := range plan.ledger.Records {
		if r.Project != "" && r.Project != project {
			continue
		}
		found := Installation{Client: r.Client, Project: r.Project, Binary: r.Binary, Problem: plan.problem(r)}
		if found.Problem != "" {
			found.Fix = "ralph install " + r.Client
			if r.Project != "" {
				found.Fix += " --project"
			}
		}
		all = append(all, found)
	}
	return all, nil
}

func (p *Plan) problem(r record) string {
	if _, err := exec.LookPath(r.Binary); err != nil {
		return fmt.Sprintf("it runs %s, which is no longer there", r.Binary)
	}
	for _, part := range r.Parts {
		if _, found, err := p.find(part); err != nil {
			return part.File + " cannot be read as settings"
		} else if found == absent {
			return part.String() + " is missing"
		}
	}
	return ""
}
