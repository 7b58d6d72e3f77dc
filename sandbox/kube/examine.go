package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox"
)

// rule lists the verbs, such as "get" or "create", that ralph must be allowed to use on one kind of Kubernetes
// resource. [Role] prints these rules.
type rule struct{ group, resource, verbs string }

func rules() []rule {
	return []rule{
		{"", "pods", "create get list watch patch delete"},
		{"", "pods/exec", "create get"},
		{"", "events", "list"},
		{"batch", "jobs", "create list patch delete"},
		{"networking.k8s.io", "networkpolicies", "create list"},
	}
}

// Role returns, as YAML, a Kubernetes Role with only the rights that ralph needs.
func Role() string {
	text := "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: { name: ralph }\nrules:\n"
	for _, r := range rules() {
		text += fmt.Sprintf("  - { apiGroups: [%q], resources: [%s], verbs: [%s] }\n",
			r.group, r.resource, strings.ReplaceAll(r.verbs, " ", ", "))
	}
	return text
}

// Examination is what ralph can tell about a cluster without making anything there.
type Examination struct {
	// Summary names the cluster and the namespace.
	Summary string
	// Faults are problems that would keep a loop from starting. Warnings are problems that would only delay it.
	Faults, Warnings []error
}

// Examine checks the cluster, and fails if it cannot be reached. Only a running pod can show whether a NetworkPolicy is
// enforced, so that is not checked.
func Examine(ctx context.Context, settings config.Sandbox, getenv func(string) string) (found Examination, _ error) {
	d, err := open(sandbox.Project{Name: "ralph-doctor", Settings: settings, Getenv: getenv})
	if err != nil {
		return found, err
	}
	c := d.client
	var version struct{ GitVersion string }
	answer, err := c.core.Get().AbsPath("/version").Timeout(requestTimeout).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(answer, &version)
	}
	if err != nil {
		return found, c.explain("ask for the cluster's version", err)
	}
	found.Summary = fmt.Sprintf("Kubernetes %s at %s, namespace %s", version.GitVersion, c.config.Host, c.namespace)
	add := func(fault error) {
		if fault != nil {
			found.Faults = append(found.Faults, fault)
		}
	}
	add(checkSettings(settings))
	if err := d.checkRights(ctx); err != nil {
		add(err)
		return found, nil
	}
	if err := d.tryPod(ctx); isOverQuota(err) {
		full := loop.Problemf("there is no room for a pod now: %v", err).Fix("a loop waits for it")
		found.Warnings = append(found.Warnings, full)
	} else {
		add(c.explain("make a pod", err))
	}
	if d.template.isCutOff() {
		_, err := d.checkPolicies(ctx)
		add(err)
	}
	return found, nil
}

// checkRights asks the cluster whether the user has each right that [Role] lists. It returns an error that names the
// missing rights.
func (d *Driver) checkRights(ctx context.Context) error {
	c := d.client
	var lacking []string
	for _, r := range rules() {
		resource, subresource, _ := strings.Cut(r.resource, "/")
		for verb := range strings.FieldsSeq(r.verbs) {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Namespace: c.namespace, Verb: verb, Group: r.group, Resource: resource, Subresource: subresource,
			}
			request := c.authorization.Post().Resource("selfsubjectaccessreviews").Timeout(requestTimeout)
			if err := request.Body(review).Do(ctx).Into(review); err != nil {
				return c.explain("ask for your rights", err)
			}
			if !review.Status.Allowed {
				lacking = append(lacking, verb+" "+r.resource)
			}
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return loop.Problemf("in the namespace %s you may not %s", c.namespace, strings.Join(lacking, ", ")).
		Fix("have the cluster's administrator bind the Role below to you")
}
