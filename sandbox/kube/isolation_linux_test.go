package kube

import (
	"math"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
)

// allowAll is a policy that lets every pod of the namespace out.
func allowAll() []networkingv1.NetworkPolicy {
	policy := networkingv1.NetworkPolicy{Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
		Egress:      []networkingv1.NetworkPolicyEgressRule{{}},
	}}
	policy.Name = "allow-all"
	return []networkingv1.NetworkPolicy{policy}
}

func TestOnePolicyCutsAllPodsOffAndStaysInTheNamespace(t *testing.T) {
	s := newScene(t)
	s.prepared().Close()
	s.prepared().Close()
	wantEqual(t, "the pod's label", s.newest().Labels["ralph.cut-off"], "true")
	s.with(func() {
		if len(s.policies) != 1 {
			t.Fatalf("got the policies %s, want one", asJSON(s.policies))
		}
		wantEqual(t, "policy", asJSON(s.policies[0].Spec),
			`{"podSelector":{"matchLabels":{"ralph.cut-off":"true"}},"policyTypes":["Ingress","Egress"]}`)
	})
}

func TestAClusterThatDoesNotEnforceThePolicyIsRefused(t *testing.T) {
	s := newScene(t)
	s.with(func() { s.openProbes = math.MaxInt })
	s.blocked("it reached api.invalid:6443", "does not enforce the NetworkPolicy ralph-cut-off")
}

func TestAPolicyThatIsEnforcedAMomentLateIsAccepted(t *testing.T) {
	s := newScene(t)
	s.enforcementLag = time.Hour
	s.with(func() { s.openProbes = 1 })
	s.prepared()
	s.with(func() { wantEqual(t, "probes that would still get through", s.openProbes, 0) })
}

func TestAClusterWithNoAddressToProbeIsRefused(t *testing.T) {
	s := newScene(t)
	s.with(func() { s.address = "" })
	s.blocked("cannot tell whether a pod is cut off")
}

func TestNoPodIsMadeWhereAnotherPolicyWouldLetItOut(t *testing.T) {
	s := newScene(t)
	s.with(func() { s.policies = allowAll() })
	s.blocked("the NetworkPolicy allow-all of the namespace team lets ralph's pods out")
	wantEqual(t, "pods made", s.count().made, 0)
}

func TestNoPodIsMadeWithoutThePolicy(t *testing.T) {
	for _, call := range []string{"list networkpolicies", "create networkpolicies"} {
		inFakeTime(t, func(t *testing.T, s *scene) {
			s.refuse(errNoRight, call)
			s.blocked("NetworkPolic", seeRole)
			wantEqual(t, "pods made", s.count().made, 0)
		})
	}
}

func TestAnOpenNetworkHasNoPolicyAndNoCheck(t *testing.T) {
	s := newScene(t)
	s.project.Settings.Network = "open"
	s.with(func() { s.openProbes = math.MaxInt })
	s.prepared()
	s.with(func() { wantEqual(t, "policies", len(s.policies), 0) })
	wantEqual(t, "the pod's label", s.newest().Labels["ralph.cut-off"], "")
}
