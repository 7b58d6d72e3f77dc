package devcontainer

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"ralph/loop"
)

// Image is what the engine reports of the image that a [Definition] named or built.
type Image struct {
	// Ref is a tag by which the engine knows the image.
	Ref                  string
	User, Dir            string
	Env, Entrypoint, Cmd []string
	Labels               map[string]string
	// Ports are the TCP ports that the image exposes. Check is its health check, or nil.
	Ports []int
	Check *Check
}

// Container is the merged configuration of a container. All of its fields except Layer and Requests can be stored as
// JSON, and used again for as long as the definition's Hash stays the same.
type Container struct {
	// Layer is the build that adds certificates, Features, agent CLIs and the user's UID to the image. It is nil if the
	// image can run as it is.
	Layer *Build `json:"-"`
	// Requests lists everything that the definition, the image and the Features ask of the host.
	Requests Requests `json:"-"`

	// Workspace is where the project's root goes, and Folder is where commands run.
	Workspace, Folder string
	// User is the user that runs the container's first process. RemoteUser runs every other process.
	User, RemoteUser string
	// Entrypoint and Cmd run the Features' entrypoints and then keep the container alive.
	Entrypoint, Cmd []string
	// Command is the command of the workspace's Compose service. It starts once the Services are ready, and runs as the
	// user User in the folder CommandDir. The container keeps running after the command has ended.
	Command    []string
	CommandDir string
	// Env holds the container's environment variables. They are set when the container is made, and cannot change
	// afterwards.
	Env map[string]string
	// RemoteEnv is the remoteEnv property, which [Container.ExecEnv] applies. EnvProbe is the userEnvProbe property,
	// which [Container.Probe] reads.
	RemoteEnv map[string]*string
	EnvProbe  string

	Mounts []Mount
	// Ports are the ports to forward from the host, such as those that appPort, --publish and forwardPorts name.
	Ports []Port
	Run   RunArgs
	// Steps are the lifecycle commands, in running order.
	Steps []Step

	// Services run beside the container. Aliases are the host names by which they reach the container.
	Services []Service
	Aliases  []string
}

// source is the configuration from one place: an entry of the image's label, a Feature, or devcontainer.json.
type source struct {
	metadata
	origin string
}

const metadataLabel = "devcontainer.metadata"

// Resolve fetches the Features and returns the container's configuration. It merges the image's label, the Features and
// devcontainer.json, in that order. The definition's Requests must have been approved.
func (d *Definition) Resolve(ctx context.Context, image Image) (*Container, error) {
	vars := *d.vars
	vars.requests = slices.Clone(vars.requests)
	container, err := d.resolve(ctx, image, &vars)
	if err != nil {
		return nil, vars.hideInError(err)
	}
	return container, nil
}

func (d *Definition) resolve(ctx context.Context, image Image, vars *variables) (*Container, error) {
	sources, err := labelSources(image.Labels[metadataLabel], vars)
	if err != nil {
		return nil, err
	}
	features, err := d.resolveFeatures(ctx, vars)
	if err != nil {
		return nil, err
	}
	for _, feature := range features {
		sources = append(sources, source{metadata{hostAccess: feature.hostAccess}, feature.origin()})
	}
	var asked Requests
	for i := range sources {
		source := &sources[i]
		source.Mounts = d.anchorBinds(source.Mounts)
		asked = append(asked, source.requests(source.origin, vars.id)...)
	}
	sources = append(sources, source{d.config.metadata, d.doc.name})

	c := &Container{
		Workspace: d.workspace, Folder: vars.folder, User: cmp.Or(d.own.User, image.User, "root"),
		Env: map[string]string{}, RemoteEnv: map[string]*string{}, Ports: d.run.Ports, Run: d.run.RunArgs,
		Mounts: slices.Clone(d.own.Mounts), Services: slices.Clone(d.Services),
		Requests: slices.Concat(d.asked, asked).settle(vars),
	}
	maps.Copy(c.Env, d.own.Env)
	var updateUID, overrideCommand *bool
	for _, source := range sources {
		c.merge(source.metadata)
		updateUID = cmp.Or(source.UpdateUID, updateUID)
		overrideCommand = cmp.Or(source.OverrideCommand, overrideCommand)
	}
	c.RemoteUser = cmp.Or(c.RemoteUser, c.User)
	for i, mount := range c.Mounts {
		c.Mounts[i].Target = d.followLinks(mount.Target)
	}
	// Any mount at the workspace's path is dropped, because the caller mounts the project there.
	c.Mounts = slices.DeleteFunc(c.Mounts, func(m Mount) bool { return m.Target == c.Workspace })
	c.Entrypoint, c.Steps = entrypoint(sources), steps(sources)
	if d.own.Name != "" {
		c.Aliases = append([]string{d.own.Name}, d.own.Aliases...)
		if overrideCommand == nil || !*overrideCommand {
			c.Command, c.CommandDir = d.own.argv(image), cmp.Or(d.own.Dir, image.Dir, "/")
		}
	} else if overrideCommand != nil && !*overrideCommand {
		c.Cmd = slices.Concat(image.Entrypoint, image.Cmd)
	}
	c.keepGranted(vars)
	owner := d.options.Owner
	if updateUID != nil && !*updateUID {
		owner = nil
	}
	c.Layer, err = d.layer(image, c, features, owner)
	return c, err
}

// labelSources reads an image's metadata label: an array of objects, or one object.
func labelSources(label string, vars *variables) ([]source, error) {
	const origin = "the image's " + metadataLabel + " label"
	if label = strings.TrimSpace(label); !strings.HasPrefix(label, "[") {
		label = "[" + label + "]"
	}
	var entries []json.RawMessage
	if err := json.Unmarshal([]byte(label), &entries); err != nil {
		return nil, loop.Problemf("%s is not valid JSON: %v", origin, err).Fix("build the image again")
	}
	sources := make([]source, len(entries))
	for i, entry := range entries {
		doc, err := parseDocument(origin, entry)
		if err != nil {
			return nil, err
		}
		sources[i].origin = origin
		if err := doc.decode(&sources[i].metadata, vars); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// merge applies the configuration from one source, such as a Feature or devcontainer.json. Its users, variables and
// mounts override those from earlier sources. Its privileges and ports are added to the earlier ones.
func (c *Container) merge(m metadata) {
	c.User, c.RemoteUser = cmp.Or(m.ContainerUser, c.User), cmp.Or(m.RemoteUser, c.RemoteUser)
	c.EnvProbe = cmp.Or(string(m.EnvProbe), c.EnvProbe)
	for name, value := range m.ContainerEnv {
		c.Env[name] = string(value)
	}
	for name, value := range m.RemoteEnv {
		c.RemoteEnv[name] = (*string)(value)
	}
	for _, mount := range m.Mounts {
		c.Mounts = slices.DeleteFunc(c.Mounts, func(old Mount) bool { return old.Target == mount.Target })
		c.Mounts = append(c.Mounts, mount.Mount)
	}
	c.Run.Init, c.Run.Privileged = c.Run.Init || m.Init, c.Run.Privileged || m.Privileged
	c.Run.CapAdd, c.Run.SecurityOpt = union(c.Run.CapAdd, m.CapAdd), union(c.Run.SecurityOpt, m.SecurityOpt)
	for _, text := range m.ForwardPorts {
		host, number := cutLast(string(text), ":")
		if host != "" && host != "localhost" && !slices.Contains(c.HostNames(), host) {
			continue
		}
		if port, err := parsePort(number + ":" + number); err == nil && !slices.Contains(c.Ports, port) {
			c.Ports = append(slices.Clip(c.Ports), port)
		}
	}
}

func union(have, more []string) []string {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	return have
}

// entrypoint returns the command line of the container's first process. That is a shell script which runs each
// Feature's entrypoint, and then runs the script's own arguments as a command. If there are no arguments, the script
// sleeps until it is stopped.
func entrypoint(sources []source) []string {
	script := "trap 'exit 0' TERM\n"
	for _, source := range sources {
		if source.Entrypoint != "" {
			script += source.Entrypoint + "\n"
		}
	}
	return []string{"/bin/sh", "-c", script + "exec \"$@\"\nwhile :; do sleep 3600 & wait $!; done", "-"}
}

func steps(sources []source) (all []Step) {
	for _, hook := range []Hook{OnCreate, UpdateContent, PostCreate, PostStart, PostAttach} {
		for _, source := range sources {
			if commands := source.commands(hook); len(commands) > 0 {
				all = append(all, Step{Hook: hook, Origin: source.origin, Commands: commands})
			}
		}
	}
	return all
}
