package kube

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"ralph/devcontainer"
	"ralph/sandbox"
)

// These labels and annotations mark what ralph makes.
const (
	labelOwner = "ralph.owner"
	// labelCutOff is on each pod that the NetworkPolicy is to select.
	labelCutOff       = "ralph.cut-off"
	annotationName    = "ralph.name"
	annotationProject = "ralph.project"
)

// These are paths inside a pod. The folder sharedDir is visible to the sidecars too. The folder ownDir exists only in
// the workspace's container.
const (
	sharedDir    = "/ralph/shared"
	insideBinary = sharedDir + "/bin/ralph"
	// birthFile is created when the pod starts. A snapshot holds the files that have changed since this file's time.
	birthFile = sharedDir + "/born"
	ownDir    = "/ralph/own"
	envFile   = ownDir + "/env"
	stateDir  = ownDir + "/state"
	// seedDir is where an image may have a bare clone of the project.
	seedDir = "/var/ralph/repository"
)

const workspaceContainer = "workspace"

// waitScript is the first process of each container. It sleeps until it is stopped, and reaps the orphaned processes
// that exit.
const waitScript = "trap 'exit 0' TERM; while :; do sleep 3600 & wait $!; done"

// template is what a project's pods are made from.
type template struct {
	project   sandbox.Project
	image     sandbox.Image
	resources corev1.ResourceRequirements
}

// newTemplate returns a template whose image is only a placeholder until [Driver.Prepare] sets the real one. That is
// enough for the cluster to check the rest of the pod's spec.
func newTemplate(project sandbox.Project) (t template, err error) {
	k := project.Settings.Kubernetes
	t.project = project
	t.image.Name = cmp.Or(k.Image, k.Registry, "none")
	t.image.Config.Workspace = "/workspace"
	t.resources, err = resourcesOf(project.Settings)
	return t, err
}

func (t template) isCutOff() bool { return t.project.Settings.Network != "open" }

// config returns the devcontainer's configuration without its mounts and its container engine settings, such as
// privileges.
func (t template) config() devcontainer.Container {
	c := t.image.Config
	c.Mounts, c.Run = nil, devcontainer.RunArgs{}
	return c
}

func (t template) podLabels() map[string]string {
	labels := map[string]string{labelOwner: t.project.Name, "app.kubernetes.io/managed-by": "ralph"}
	if t.isCutOff() {
		labels[labelCutOff] = "true"
	}
	return labels
}

// uniqueName adds a random suffix to a name, because an earlier object of that name may still be being deleted.
func uniqueName(name string) string { return name + "-" + strings.ToLower(rand.Text()[:5]) }

// pod returns the Kubernetes definition of a new pod for the sandbox container with the given name. The definition asks
// the scheduler to keep the pod off the nodes in `avoid` if possible.
func (t template) pod(name string, avoid []string) *corev1.Pod {
	p := &corev1.Pod{Spec: t.spec()}
	p.Name, p.Labels = uniqueName(strings.ToLower(name)), t.podLabels()
	p.Annotations = map[string]string{annotationName: name, annotationProject: t.project.Root}
	if len(avoid) == 0 {
		return p
	}
	var elsewhere corev1.NodeSelectorTerm
	for _, node := range avoid {
		elsewhere.MatchFields = append(elsewhere.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node},
		})
	}
	p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 100, Preference: elsewhere},
		},
	}}
	return p
}

// lease returns a Job that starts no pod, and that the cluster removes once its time is up.
func (t template) lease() *batchv1.Job {
	job := &batchv1.Job{Spec: batchv1.JobSpec{
		Parallelism: new(int32(0)), Completions: new(int32(1)), TTLSecondsAfterFinished: new(int32(0)),
		ActiveDeadlineSeconds: new(int64(leaseTerm.Seconds())), Template: corev1.PodTemplateSpec{Spec: t.spec()},
	}}
	job.Name, job.Labels = t.project.Name, map[string]string{labelOwner: t.project.Name}
	return job
}

func (t template) spec() corev1.PodSpec {
	k, id := t.project.Settings.Kubernetes, int64(t.project.Settings.Kubernetes.User)
	spec := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Hostname: "ralph-sandbox", NodeSelector: map[string]string{},
		ActiveDeadlineSeconds: new(max(int64(k.Deadline.Seconds()), 1)), TerminationGracePeriodSeconds: new(int64(0)),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: &id, RunAsGroup: &id,
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			// This lets the pod's user listen on low ports. ralph answers DNS queries on port 53 in the pod, and a
			// service may listen on port 80.
			Sysctls: []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}},
		},
	}
	if t.isCutOff() {
		spec.DNSPolicy, spec.DNSConfig = corev1.DNSNone, &corev1.PodDNSConfig{Nameservers: []string{sandbox.NameServer}}
	}
	if names := t.hostNames(); len(names) > 0 {
		spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: names}}
	}
	t.place(&spec)
	t.addContainers(&spec)
	return spec
}

// hostNames returns the host names of the devcontainer's services, without any that Kubernetes would reject as invalid.
func (t template) hostNames() []string {
	return slices.DeleteFunc(t.image.Config.HostNames(), func(name string) bool { return !isHostName(name) })
}

func isHostName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// place fills in the parts of a pod's spec that depend on the cluster: which nodes may run the pod, the secrets for
// pulling its images, and its runtime class.
func (t template) place(spec *corev1.PodSpec) {
	k := t.project.Settings.Kubernetes
	spec.NodeSelector[corev1.LabelOSStable] = "linux"
	if t.image.Arch != "" {
		spec.NodeSelector[corev1.LabelArchStable] = t.image.Arch
	}
	maps.Copy(spec.NodeSelector, k.NodeSelector)
	for _, each := range k.Tolerations {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: each.Key, Operator: corev1.TolerationOperator(each.Operator), Value: each.Value,
			Effect: corev1.TaintEffect(each.Effect),
		})
	}
	// These tolerations make the cluster evict the pod ten seconds after it finds the pod's node dead, instead of the
	// default five minutes. Until the eviction, the status of a pod that was still starting would not show that
	// anything is wrong.
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
			TolerationSeconds: new(int64(10)),
		})
	}
	for _, name := range k.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if k.RuntimeClass != "" {
		spec.RuntimeClassName = &k.RuntimeClass
	}
}

func sidecarContainer(index int) string { return "service-" + strconv.Itoa(index+1) }

func (t template) addContainers(spec *corev1.PodSpec) {
	c, data := t.image.Config, layOut(t.project.Root, t.image.Config)
	addVolume := func(name string, source corev1.EmptyDirVolumeSource) {
		volume := corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &source}}
		spec.Volumes = append(spec.Volumes, volume)
	}
	add := func(container corev1.Container, run devcontainer.RunArgs, mounts ...corev1.VolumeMount) {
		container.VolumeMounts = slices.Concat(mounts, data.mounts[container.Name])
		if run.ShmSize > 0 {
			size := resource.NewQuantity(run.ShmSize, resource.BinarySI)
			shm := corev1.VolumeMount{Name: container.Name + "-shm", MountPath: "/dev/shm"}
			addVolume(shm.Name, corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size})
			container.VolumeMounts = append(container.VolumeMounts, shm)
		}
		spec.Containers = append(spec.Containers, container)
	}
	for _, name := range []string{"work", "shared", "own"} {
		addVolume(name, corev1.EmptyDirVolumeSource{})
	}
	add(t.container(workspaceContainer, t.image.Name, t.resources, waitScript), c.Run,
		corev1.VolumeMount{Name: "work", MountPath: c.Workspace},
		corev1.VolumeMount{Name: "shared", MountPath: sharedDir}, corev1.VolumeMount{Name: "own", MountPath: ownDir})
	for i, service := range c.Services {
		resources := sidecarResources(t.resources, service.Run)
		add(t.container(sidecarContainer(i), service.Image, resources, waitScript), service.Run,
			corev1.VolumeMount{Name: "shared", MountPath: sharedDir, ReadOnly: true})
	}
	if len(data.mounts) > 0 {
		addVolume(dataVolume, corev1.EmptyDirVolumeSource{})
		maker := t.container("volumes", t.image.Name, t.resources, data.script())
		maker.VolumeMounts = []corev1.VolumeMount{{Name: dataVolume, MountPath: dataDir}}
		spec.InitContainers = []corev1.Container{maker}
	}
}

// container returns a container that passes Pod Security's restricted level.
func (t template) container(name, image string, resources corev1.ResourceRequirements, script string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullPolicy(t.project.Settings.Kubernetes.PullPolicy),
		Command: []string{"/bin/sh", "-c", script}, Resources: resources,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}
