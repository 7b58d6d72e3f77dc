// Package kube is the [sandbox.Driver] whose containers are pods on the user's Kubernetes cluster. It is the only
// package that imports client-go.
//
// A pod's spec names the project's images, but holds none of its files or environment variables. The pod's containers
// start idle. ralph then uses Kubernetes exec calls to send them its own executable, the variables and the set-up's
// files, and to run programs in them.
//
// A pod has no root user and cannot be saved as an image. So a snapshot of a pod is an archive, on the host, of the
// files that were written in the pod.
package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox"
)

// Driver makes the pods of one project, for one process.
type Driver struct {
	project sandbox.Project
	client  *client
	lease   *lease
	// template, imageID and apiAddresses are complete once Prepare has returned.
	template     template
	imageID      string
	apiAddresses []string
	programs     programs
	suspects     suspects
	// enforcementLag is how long a network plugin may take to apply a policy to a new pod.
	enforcementLag time.Duration

	mu sync.Mutex
	// pods holds the pods that this process has made, by the name in their [sandbox.Spec]. spare is the pod that
	// Prepare has started, until the first call of Up takes it.
	pods  map[string]*pod
	spare *pod
}

// Open returns the driver for the cluster that the user's kubeconfig names. It does not contact the cluster yet.
func Open(project sandbox.Project) (sandbox.Cluster, error) { return open(project) }

func open(project sandbox.Project) (*Driver, error) {
	c, err := connect(project.Settings.Kubernetes, project.Getenv)
	if err != nil {
		return nil, err
	}
	d := &Driver{project: project, client: c, pods: map[string]*pod{}, programs: programs{find: project.Binary}}
	d.lease, d.enforcementLag = &lease{client: c}, usualEnforcementLag
	d.template, err = newTemplate(project)
	return d, err
}

// Check checks the settings, and asks the cluster whether it would accept a pod, without making one. A full quota is no
// error, because a loop waits for room.
func (d *Driver) Check(ctx context.Context) error {
	if err := checkSettings(d.project.Settings); err != nil {
		return err
	}
	if err := d.tryPod(ctx); err != nil && !isOverQuota(err) {
		return d.client.explain("make a pod", err)
	}
	return d.project.Images.Check(ctx)
}

func (d *Driver) tryPod(ctx context.Context) error {
	trial := d.template.pod(d.project.Name, nil)
	return d.client.pods(http.MethodPost).Param("dryRun", "All").Body(trial).Do(ctx).Error()
}

// Prepare gets the images ready, and starts a pod that the first call of Up will use. It starts the pod because only a
// running pod shows what the image's tag points to, and whether the cluster really cuts pods off from the network.
func (d *Driver) Prepare(ctx context.Context) (sandbox.Prepared, error) {
	image, err := d.project.Images.Prepare(ctx)
	if err != nil {
		return sandbox.Prepared{}, err
	}
	if image.Config.Services, err = d.spellServices(ctx, image.Config.Services); err != nil {
		return sandbox.Prepared{}, err
	}
	d.template.image = image
	for _, text := range leftOut(image.Config) {
		d.project.Note(text)
	}
	if err := d.cutOff(ctx); err != nil {
		return sandbox.Prepared{}, loop.Block(err)
	}
	d.lease.template = d.template.lease()
	first, err := d.start(ctx, sandbox.Spec{Name: d.project.Name + "-first"})
	if err != nil {
		return sandbox.Prepared{}, err
	}
	// All later pods are tied to the first pod's architecture, because what the set-up builds on one architecture does
	// not run on another.
	d.spare, d.imageID, d.template.image.Arch = first, first.imageID, first.arch
	key := fmt.Sprint(image.Key, first.imageID, first.arch, d.project.Settings.Kubernetes.User)
	return sandbox.Prepared{Key: key, Sidecars: image.Config.Services, AreDisposable: true}, nil
}

// spellServices returns the services with their complete command lines, taking any missing parts from their images.
// ralph needs those because it starts each service itself, instead of having Kubernetes do so. An optional service
// whose image cannot be read is left out.
func (d *Driver) spellServices(ctx context.Context, all []devcontainer.Service) (kept []devcontainer.Service, _ error) {
	for _, service := range all {
		spelled, err := service.Spelled(ctx)
		switch {
		case err == nil:
			kept = append(kept, spelled)
		case service.Optional:
			d.project.Note(fmt.Sprintf("The sandbox goes on without the service %s: %v", service.Name, err))
		default:
			return nil, loop.Block(loop.Problemf("read the image of the service %s: %v", service.Name, err).
				Fix("run `docker login` for that registry, or give the service an `entrypoint`"))
		}
	}
	for i := range kept {
		kept[i].After = slices.DeleteFunc(slices.Clone(kept[i].After), func(name string) bool {
			return !slices.ContainsFunc(kept, func(other devcontainer.Service) bool { return other.Name == name })
		})
	}
	return kept, nil
}

// Up returns a fresh pod for the container, in which none of the project's programs has run yet. If this process
// already has a pod for that container, Up deletes it first.
func (d *Driver) Up(ctx context.Context, spec sandbox.Spec) (sandbox.Instance, error) {
	d.discard(ctx, d.take(spec.Name))
	p, err := d.takeSpare(ctx, spec), error(nil)
	if p == nil {
		p, err = d.start(ctx, spec)
	} else if err = p.restore(ctx, d.snapshotFile(spec.Snapshot, workspaceFile)); err != nil {
		d.discard(ctx, p)
		p, err = d.start(ctx, spec)
	}
	if err != nil {
		return sandbox.Instance{}, err
	}
	if p.imageID != d.imageID {
		d.project.Note("The image's tag has moved, so some pods have another image than the project was set up in.")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pods[spec.Name] = p
	return sandbox.Instance{
		Config: d.template.config(), Env: p.env,
		User: strconv.Itoa(d.project.Settings.Kubernetes.User), IsConfined: true,
		Binary: insideBinary, StateDir: stateDir, Seed: seedDir, Dial: p.dialWorkspace,
		Sidecars: newSidecars(d, p, spec.SidecarSnapshot),
		WhyLost:  func() string { return d.whyLost(p) }, Mishap: p.mishap,
	}, nil
}

// takeSpare hands out the pod that [Driver.Prepare] started in advance, and sets the pod's name annotation to
// spec.Name. It returns nil if there is no such pod, or if the pod cannot be used.
func (d *Driver) takeSpare(ctx context.Context, spec sandbox.Spec) *pod {
	d.mu.Lock()
	p := d.spare
	d.spare = nil
	d.mu.Unlock()
	if p == nil {
		return nil
	}
	rename := fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, annotationName, spec.Name)
	if p.alive.Err() != nil || mergePatch(d.client.pods(http.MethodPatch).Name(p.name), rename).Do(ctx).Error() != nil {
		d.discard(ctx, p)
		return nil
	}
	return p
}

// take removes the pod with the given sandbox name from d.pods, and returns it. It returns nil if this process has no
// such pod.
func (d *Driver) take(name string) *pod {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.pods[name]
	delete(d.pods, name)
	return p
}

// discard deletes a pod, which may be nil. If the deletion fails, it is tried again each time that the [lease] is
// renewed.
func (d *Driver) discard(ctx context.Context, p *pod) {
	if p == nil {
		return
	}
	p.close()
	if d.client.removePod(context.WithoutCancel(ctx), p.name) != nil {
		d.lease.removeLater(p.name)
	}
}

// whyLost returns a message that says why a pod was lost. If the cluster gives no reason, the pod's node may have died,
// and the cluster takes a minute to notice that. So in that case whyLost also keeps new pods away from the node.
func (d *Driver) whyLost(p *pod) string {
	if why := p.awaitEnding(); why != "" {
		return why
	}
	d.suspects.add(p.node())
	return fmt.Sprintf("the connection to the pod %s on the node %s broke", p.name, p.node())
}

// Stop deletes the container's pod, as Down does, because a pod cannot be stopped and started again.
func (d *Driver) Stop(ctx context.Context, name string) error { return d.Down(ctx, name) }

// Down removes a container's pod, even if another process has made it.
func (d *Driver) Down(ctx context.Context, name string) error {
	if p := d.take(name); p != nil {
		d.discard(ctx, p)
		return nil
	}
	found, err := d.listPods(ctx, false)
	for _, p := range found {
		if p.Annotations[annotationName] == name {
			removeErr := d.client.explain("remove a pod", d.client.removePod(ctx, p.Name))
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

// List returns the names of the containers that have pods.
func (d *Driver) List(ctx context.Context) (names []string, _ error) {
	found, err := d.listPods(ctx, false)
	for _, p := range found {
		names = append(names, p.Annotations[annotationName])
	}
	return names, err
}

// Close deletes this process's pods, and then the Job that owns them.
func (d *Driver) Close() {
	ctx := context.Background()
	var all sync.WaitGroup
	for _, p := range append(slices.Collect(maps.Values(d.pods)), d.spare) {
		all.Go(func() { d.discard(ctx, p) })
	}
	all.Wait()
	d.lease.end(ctx)
}
