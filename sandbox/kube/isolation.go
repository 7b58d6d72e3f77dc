package kube

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"ralph/loop"
	"ralph/sandbox"
)

// policyName is the name of the NetworkPolicy that cuts ralph's pods off from the network. A namespace has one such
// policy, for all pods that do not run with --network open. ralph never removes the policy, because a pod may outlive
// the Job that owns it by a moment, and must not have a network even then.
const policyName = "ralph-cut-off"

const chooseOpen = "or accept with --network open that the agent reaches whatever a pod does"

// cutOff creates the NetworkPolicy that cuts ralph's pods off from the network, unless the network is open. It also
// records the API server's addresses. Each new pod tries to reach them, to test that the policy is enforced.
func (d *Driver) cutOff(ctx context.Context) error {
	if !d.template.isCutOff() {
		return nil
	}
	exists, err := d.checkPolicies(ctx)
	if err != nil {
		return err
	}
	if !exists {
		policy := &networkingv1.NetworkPolicy{Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{labelCutOff: "true"}},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		}}
		policy.Name = policyName
		err := d.client.policies(http.MethodPost).Body(policy).Do(ctx).Error()
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return d.client.explain("make a NetworkPolicy", err)
		}
	}
	var versions metav1.APIVersions
	answer, err := d.client.core.Get().AbsPath("/api").Timeout(requestTimeout).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(answer, &versions)
	}
	for _, each := range versions.ServerAddressByClientCIDRs {
		d.apiAddresses = append(d.apiAddresses, each.ServerAddress)
	}
	return d.client.explain("ask for the cluster's address", err)
}

// checkPolicies reports whether ralph's policy exists. It fails if any policy lets ralph's pods make connections.
func (d *Driver) checkPolicies(ctx context.Context) (exists bool, _ error) {
	var all networkingv1.NetworkPolicyList
	if err := d.client.policies(http.MethodGet).Do(ctx).Into(&all); err != nil {
		return false, d.client.explain("list the NetworkPolicies", err)
	}
	for _, policy := range all.Items {
		exists = exists || policy.Name == policyName
		if letsOut(policy.Spec, d.template.podLabels()) {
			return exists, loop.Problemf("the NetworkPolicy %s of the namespace %s lets ralph's pods out",
				policy.Name, d.client.namespace).
				Fix("use another namespace, have that policy leave out pods with the label %s, %s",
					labelCutOff, chooseOpen)
		}
	}
	return exists, nil
}

// letsOut reports whether a NetworkPolicy allows any outgoing connection from a pod that has the labels `podLabels`.
func letsOut(policy networkingv1.NetworkPolicySpec, podLabels labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(&policy.PodSelector)
	return len(policy.Egress) > 0 && slices.Contains(policy.PolicyTypes, networkingv1.PolicyTypeEgress) &&
		(err != nil || selector.Matches(podLabels))
}

// usualEnforcementLag is how long ralph gives a network plugin to apply a policy to a new pod. Only tests use another
// time.
const usualEnforcementLag = 5 * time.Second

// checkCutOff returns an error if a pod that should have no network can reach the API server. Every pod can reach it
// unless a NetworkPolicy is enforced. The check is needed because a cluster accepts a policy even if nothing enforces
// it.
func (d *Driver) checkCutOff(ctx context.Context, p *pod) error {
	if !d.template.isCutOff() {
		return nil
	}
	addresses := slices.Clone(d.apiAddresses)
	if host := lookUp(p.env, "KUBERNETES_SERVICE_HOST"); host != "" {
		addresses = append(addresses, net.JoinHostPort(host, lookUp(p.env, "KUBERNETES_SERVICE_PORT")))
	}
	if len(addresses) == 0 {
		return loop.Problemf("the cluster names no address of its own, so ralph cannot tell whether a pod is cut off").
			Fix("use another cluster, " + chooseOpen)
	}
	for deadline := time.Now().Add(d.enforcementLag); ; pause(ctx, retryPause/4) {
		var reached strings.Builder
		question := strings.NewReader(strings.Join(addresses, "\n"))
		err := run(ctx, p.first, question, &limited{&reached, maxAnswer}, guest(sandbox.ProbeCommand)...)
		if err != nil || reached.Len() == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return loop.Problemf("a pod on the node %s is not cut off: it reached %s, "+
				"so the cluster does not enforce the NetworkPolicy %s",
				p.node(), loop.Headline(reached.String()), policyName).
				Fix("use a network plugin that does, such as Calico or Cilium, " + chooseOpen)
		}
	}
}

func lookUp(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
