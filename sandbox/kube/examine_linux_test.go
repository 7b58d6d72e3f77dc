package kube

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (s *scene) examine() Examination {
	s.t.Helper()
	found, err := Examine(s.t.Context(), s.project.Settings, s.project.Getenv)
	must(s.t, err)
	return found
}

func TestDoctorMakesNothingOnAHealthyCluster(t *testing.T) {
	s := newScene(t)
	found := s.examine()
	wantText(t, found.Summary, "Kubernetes v1.34.0 at http://", "namespace team")
	must(t, errors.Join(append(found.Faults, found.Warnings...)...))
	wantEqual(t, "objects", s.count(), census{})
	s.with(func() { wantEqual(t, "policies", len(s.policies), 0) })
}

func TestDoctorNamesEachMissingRight(t *testing.T) {
	s := newScene(t)
	s.refuse(errNoRight, "create pods/exec", "patch jobs")
	wantError(t, errors.Join(s.examine().Faults...), "in the namespace team you may not create pods/exec, patch jobs")
	wantText(t, Role(), "kind: Role", `{ apiGroups: [""], resources: [pods/exec], verbs: [create, get] }`,
		`{ apiGroups: ["batch"], resources: [jobs], verbs: [create, list, patch, delete] }`)
}

func TestDoctorReportsEveryFaultAndOnlyWarnsOfAFullQuota(t *testing.T) {
	s := newScene(t)
	s.project.Settings.Bind = true
	s.with(func() { s.policies = allowAll() })
	s.refuse(forbidden("exceeded quota: small"), "create pods")
	found := s.examine()
	wantEqual(t, "faults", len(found.Faults), 2)
	wantError(t, errors.Join(found.Faults...), "--bind needs", "allow-all")
	wantError(t, errors.Join(found.Warnings...), "no room for a pod now", "exceeded quota: small")
}

func TestDoctorFailsIfTheClusterDoesNotAnswer(t *testing.T) {
	s := newScene(t)
	s.refuse(errBusy, "version")
	_, err := Examine(t.Context(), s.project.Settings, s.project.Getenv)
	wantError(t, err, "ask for the cluster's version", "kubectl version")
}

func TestEachRefusalOfAPodComesWithItsFix(t *testing.T) {
	s := newScene(t)
	d := s.open()
	for fix, refusal := range map[string]*apierrors.StatusError{
		"log in to the cluster again":    apierrors.NewUnauthorized("the token has expired"),
		seeRole:                          errNoRight,
		"kubectl create namespace team":  apierrors.NewNotFound(corev1.Resource("namespaces"), "team"),
		"[sandbox.kubernetes.resources]": forbidden("failed quota: small: must specify limits.cpu"),
		"correct the settings":           forbidden(`RuntimeClass "gvisor" not found`),
		"kubectl version":                errBusy,
	} {
		s.refuse(refusal, "create pods")
		wantError(t, d.Check(t.Context()), refusal.Error(), fix)
	}
}
