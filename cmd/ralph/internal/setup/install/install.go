// Package install connects ralph to agents and editors, which it calls clients. It sets up the MCP server, hooks, slash
// commands, skills and custom agents, each in the client's own format.
//
// What a client needs is a list of parts. A part is a whole file, or one entry in a settings file. Install adds each
// part whose place is free, and records it in a ledger. Uninstall removes the parts that the user has not changed.
//
// To add a client, write one file with a function that returns its parts, and add a row to the table in clients.go.
package install

import (
	"slices"
	"strings"

	"ralph/loop"
)

// Options say where to install.
type Options struct {
	// Project is the project's root. If it is empty, ralph is installed for the user.
	Project string
	// Home is the user's home folder, and StateDir is ralph's state folder.
	Home, StateDir string
	// Binary is the path of the running ralph program.
	Binary string
	Getenv func(string) string
}

// Install returns a plan that connects the named clients or, if none is named, every client found on this machine.
func Install(names []string, options Options) (*Plan, error) {
	s := newSite(options)
	chosen, err := choose(names, s, func(c client) bool { return c.isOnMachine(s) })
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		return nil, loop.Problemf("found no client on this machine").
			Fix("name one of %s", strings.Join(Clients(), ", "))
	}
	plan, err := newPlan(options.StateDir)
	if err != nil {
		return nil, err
	}
	for _, c := range chosen {
		if err := plan.install(c, s); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// Uninstall returns a plan that disconnects the named clients or, if none is named, every client that is connected.
func Uninstall(names []string, options Options) (*Plan, error) {
	s := newSite(options)
	plan, err := newPlan(options.StateDir)
	if err != nil {
		return nil, err
	}
	chosen, err := choose(names, s, func(c client) bool { return plan.ledger.index(c.name, s.Project) >= 0 })
	if err != nil {
		return nil, err
	}
	for _, c := range chosen {
		if err := plan.uninstall(c, s); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// install adds one client's files and settings to the plan, and replaces the record of what is installed for that
// client.
func (p *Plan) install(c client, s site) error {
	result := Result{Client: c.name, Files: []string{}, Next: c.next}
	wanted := c.parts(s, c.dir(s))
	recorded := p.ledger.take(c.name, s.Project)
	for _, outdated := range p.outdatedParts(recorded, wanted) {
		if err := p.remove(outdated, &result); err != nil {
			return err
		}
	}

	const howToReplace = "; remove it and install again to get ralph's"
	r := record{Client: c.name, Project: s.Project, Binary: s.command}
	for _, part := range wanted {
		found, err := p.add(part, &result)
		if err != nil {
			return err
		}
		earlier := slices.IndexFunc(recorded, part.samePlace)
		switch {
		case found == different && earlier >= 0:
			r.Parts = append(r.Parts, recorded[earlier])
			result.Kept = append(result.Kept, part.String()+", which you have changed"+howToReplace)
		case found == different:
			result.Kept = append(result.Kept, part.String()+", which ralph did not write"+howToReplace)
		case found == absent || earlier >= 0 || !part.MayBeUsers:
			r.Parts = append(r.Parts, part)
		}
	}
	p.ledger.put(r)
	p.Results = append(p.Results, result)
	return nil
}

// outdatedParts returns the files and settings from earlier installs that must be removed first. The parameter
// `recorded` lists what this client has now, and `wanted` lists what it should have. An item is outdated if `wanted`
// has a different version of it, whichever client installed it. An item of this client's is also outdated if no client
// needs it any more.
func (p *Plan) outdatedParts(recorded, wanted []part) []part {
	outdated := slices.DeleteFunc(slices.Clone(recorded), func(old part) bool {
		return !slices.ContainsFunc(wanted, old.samePlace) && len(p.ledger.sharedWithOthers(old)) > 0
	})
	for _, part := range wanted {
		outdated = append(outdated, p.ledger.sharedWithOthers(part)...)
	}
	return slices.DeleteFunc(outdated, func(old part) bool { return slices.ContainsFunc(wanted, old.equal) })
}

// uninstall adds the removal of one client's files and settings to the plan. Anything that another client also uses is
// kept.
func (p *Plan) uninstall(c client, s site) error {
	result := Result{Client: c.name, Files: []string{}}
	recorded := p.ledger.take(c.name, s.Project)
	// Uninstall also removes whatever `ralph install` would write now, even without a record of installing it. A
	// teammate may have committed such a file, for example. Settings that the user may have chosen without ralph are
	// exempt.
	current := slices.DeleteFunc(c.parts(s, c.dir(s)), func(part part) bool { return part.MayBeUsers })
	isShared := func(part part) bool { return len(p.ledger.sharedWithOthers(part)) > 0 }
	for _, part := range slices.DeleteFunc(slices.Concat(recorded, current), isShared) {
		if err := p.remove(part, &result); err != nil {
			return err
		}
	}

	for _, part := range slices.DeleteFunc(recorded, isShared) {
		if _, found, _ := p.find(part); found == different {
			result.Kept = append(result.Kept, part.String()+", which you have changed")
		}
	}
	p.Results = append(p.Results, result)
	return nil
}
