package config

import (
	"slices"
	"strings"
	"time"
)

// These are the values of the engine setting.
const (
	EngineDocker     = "docker"
	EngineKubernetes = "kubernetes"
)

// OnCluster reports whether a loop's containers run as pods on a Kubernetes cluster.
func (s Sandbox) OnCluster() bool { return s.Engine == EngineKubernetes }

// Kubernetes says where a loop's pods run, and which image, resources and user they have.
type Kubernetes struct {
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Image is an image that is ready to run. If it is empty, ralph builds the project's image and pushes it to
	// Registry.
	Image       string   `json:"image,omitempty"`
	Registry    string   `json:"registry,omitempty"`
	PullPolicy  string   `json:"pull_policy,omitempty"`
	PullSecrets []string `json:"pull_secrets,omitempty"`
	// Requests and Limits map the name of a resource, such as "memory", to a quantity in Kubernetes' notation, such as
	// "4Gi".
	Requests     map[string]string `json:"requests,omitempty"`
	Limits       map[string]string `json:"limits,omitempty"`
	NodeSelector map[string]string `json:"node_selector,omitempty"`
	Tolerations  []Toleration      `json:"tolerations,omitempty"`
	RuntimeClass string            `json:"runtime_class,omitempty"`
	// User is the user id and the group id of every process in a pod.
	User         int           `json:"user,omitempty"`
	StartTimeout time.Duration `json:"start_timeout,omitempty"`
	Deadline     time.Duration `json:"deadline,omitempty"`
}

// Toleration lets pods run on nodes with a taint.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

func defaultKubernetes() Kubernetes {
	return Kubernetes{User: 1000, StartTimeout: 10 * time.Minute, Deadline: 24 * time.Hour}
}

const maxUserID = 1<<31 - 1

func (d *draft) kubernetesRows() []row {
	const at = "sandbox.kubernetes."
	k := &d.Sandbox.Kubernetes
	rows := []row{
		{at + "context", "", one(&k.Context, name), "context of the kubeconfig (default: the current one)"},
		{at + "namespace", "", one(&k.Namespace, name), "namespace of the pods (default: the context's)"},
		{at + "image", "", one(&k.Image, name), "image that has git, the agent and the project's tools"},
		{at + "registry", "", one(&k.Registry, name), "without `image`, the repository to push the project's image to"},
		{at + "pullPolicy", "", one(&k.PullPolicy, choice("Always", "IfNotPresent", "Never")), "when a node pulls"},
		{at + "pullSecrets", "", list(&k.PullSecrets, name), "Secrets with which the nodes pull"},
		{at + "resources.requests", "", one(&k.Requests, quantities),
			"what a workspace is sure to get (default: its limits, or else 500m of `cpu` and 1Gi of `memory`)"},
		{at + "resources.limits", "", one(&k.Limits, quantities),
			"the most that it may use (default: `sandbox.cpus` and `sandbox.memory`)"},
		{at + "nodeSelector", "", one(&k.NodeSelector, variables), "labels that a node must have"},
		{at + "tolerations", "", list(&k.Tolerations, toleration), "tables of `key`, `operator`, `value` and `effect`"},
		{at + "runtimeClass", "", one(&k.RuntimeClass, name), "runtime of the pods, such as gVisor's"},
		{at + "user", "", one(&k.User, upTo(maxUserID)), "user id and group id of every process in a pod"},
		{at + "startTimeout", "", one(&k.StartTimeout, period), "longest wait for a pod to start"},
		{at + "deadline", "", one(&k.Deadline, period), "longest life of a pod"},
	}
	for i := range rows {
		rows[i].field = rows[i].userOnly()
	}
	return rows
}

var (
	quantities = valueType[map[string]string]{"TABLE", func(n *node) (map[string]string, error) {
		return tableOf(n, `{ cpu = 2, memory = "4Gi" }`, func(entry *node) (string, error) {
			return scalar(entry, `a quantity such as 2, "500m" or "4Gi"`, isQuantity, kindString, kindNumber)
		})
	}}
	toleration = valueType[Toleration]{"TABLE", func(n *node) (t Toleration, err error) {
		err = record(n, []row{
			{key: "key", field: one(&t.Key, name)},
			{key: "operator", field: one(&t.Operator, choice("Equal", "Exists"))},
			{key: "value", field: one(&t.Value, text)},
			{key: "effect", field: one(&t.Effect, choice("NoSchedule", "PreferNoSchedule", "NoExecute"))},
		})
		return t, err
	}}
)

func isQuantity(text string) (string, bool) {
	number := strings.TrimRight(text, "mkKMGTPi")
	_, isAmount := parseAmount(number)
	units := []string{"", "m", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi"}
	return text, isAmount && slices.Contains(units, text[len(number):])
}
