package install

import (
	"fmt"
	"os/exec"
)

// Installation describes a client that install has connected.
type Installation struct {
	Client string
	// Project is the root of the project that ralph is installed in. It is empty if ralph is installed for the user.
	Project string
	// Binary is the ralph program that the client runs.
	Binary string
	// Problem says what is wrong with the installation, and is empty if nothing is.
	Problem string
	// Fix is the command that repairs the problem.
	Fix string
}

// Installed lists the clients that ralph is installed in, either in the user's own settings or in the given project. It
// checks each installation for problems.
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

// problem says what is wrong with an installation. It returns "" if the ralph program and all the installed files and
// settings are still there.
func (p *Plan) problem(r record) string {
	if _, err := exec.LookPath(r.Binary); err != nil {
		return fmt.Sprintf("it runs %s, which is no longer there", r.Binary)
	}
	for _, part := range r.Parts {
		_, found, err := p.find(part)
		if err != nil {
			return part.File + " cannot be read as settings"
		}
		if found == absent {
			return part.String() + " is missing"
		}
	}
	return ""
}
