package setup

import (
	"context"

	"ralph/sandbox/kube"
)

// RoleCheck is the name of a special check. Its Detail is the YAML of a Kubernetes Role with only the permissions that
// ralph needs on a cluster.
const RoleCheck = "role"

func (d *doctor) cluster(ctx context.Context) []Check {
	const name = "cluster"
	role := Check{RoleCheck, Info, kube.Role(), ""}
	found, err := kube.Examine(ctx, d.settings.Sandbox, d.Getenv)
	if err != nil {
		return []Check{d.ofSandbox(finding(name, Failure, err, "check it with `kubectl version`")), role}
	}
	checks := []Check{{name, OK, found.Summary, ""}}
	for _, fault := range found.Faults {
		checks = append(checks, d.ofSandbox(finding(name, Failure, fault, "")))
	}
	for _, warning := range found.Warnings {
		checks = append(checks, finding(name, Warning, warning, ""))
	}
	return append(checks, role)
}
