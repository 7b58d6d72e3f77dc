package kube

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func podWith(t *testing.T, status string) *corev1.Pod {
	t.Helper()
	p := &corev1.Pod{}
	text := `{"metadata": {"name": "p"}, "status": {` + status + `},
		"spec": {"nodeName": "n", "containers": [{"name": "workspace", "resources": {"limits": {"memory": "2Gi"}}}]}}`
	if err := json.Unmarshal([]byte(text), p); err != nil {
		t.Fatal(err)
	}
	return p
}

func state(text string) string {
	return `"containerStatuses": [{"name": "workspace", "state": {` + text + `}}]`
}

func TestWhyAPodHasEnded(t *testing.T) {
	running := `"phase": "Running", ` + state(`"running": {}`)
	const disrupted = `, "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "Preemption"}]`
	ready := func(status string) string {
		return `, "conditions": [{"type": "ContainersReady", "status": "True"},
{"type": "Ready", "status": "` + status + `"}]`
	}
	for _, c := range []struct {
		status, want string
		isOwnFault   bool
	}{
		{`"phase": "Pending"`, "", false},
		{running + ready("True"), "", false},
		{`"initContainerStatuses": [{"state": {"terminated": {"exitCode": 0}}}]`, "", false},
		{running + ready("False"), "the node n of the pod p does not answer", false},
		{running + disrupted, "", false},
		{`"phase": "Failed"` + disrupted, "the pod p was evicted (Preemption)", false},
		{
			`"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. ", ` +
				state(`"terminated": {"exitCode": 137}`),
			"the pod p was ended (Evicted: The node was low on resource: memory)", false,
		},
		{state(`"terminated": {"exitCode": 137, "reason": "OOMKilled"}`), "(OOMKilled: its limit is 2Gi", true},
		{state(`"terminated": {"exitCode": 128, "reason": "StartError", "message": "no sh"}`), "Error: no sh", true},
	} {
		why, isOwnFault := ending(podWith(t, c.status))
		if !strings.Contains(why, c.want) || (why == "") != (c.want == "") || isOwnFault != c.isOwnFault {
			t.Errorf("%s: got %q, %v", c.status, why, isOwnFault)
		}
	}
}

func TestWhichPullsAreWaitedFor(t *testing.T) {
	for _, c := range []struct {
		reason, message string
		isStall, lasts  bool
	}{
		{"ContainerCreating", "", false, false},
		{"ErrImagePull", "dial tcp: i/o timeout", true, false},
		{"ImagePullBackOff", "429 Too Many Requests", true, false},
		{"ErrImagePull", "401 Unauthorized", true, true},
		{"InvalidImageName", "", true, true},
	} {
		why, lasts := stall(podWith(t, state(`"waiting": {"reason": "`+c.reason+`", "message": "`+c.message+`"}`)))
		if strings.HasPrefix(why, c.reason) != c.isStall || lasts != c.lasts {
			t.Errorf("%s %s: got %q, %v", c.reason, c.message, why, lasts)
		}
	}
}
