// Package config reads a loop's settings from flags, the environment, the project's configuration files and the user's
// own configuration file. An earlier source in this list overrides a later one.
//
// Each setting is one row of the table in table.go. That row defines the setting for all of these sources, and for the
// reference in docs/configuration.md. Every error is one line that names the flag, the variable, or the file and line.
package config

import (
	"path"
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// Settings holds the settings from all the flags, environment variables and configuration files together. It can be
// encoded as JSON and decoded again without loss.
type Settings struct {
	// Contract is the loop's contract, as far as the settings determine it. The caller fills in what depends on the
	// goal or the machine: Goal.Prompt, Goal.List, Driver, Sandboxed and the detected gates. Agents is never empty, but
	// the first agent's Backend is empty if the user named none.
	Contract loop.Contract `json:"contract"`
	// NoGate forbids ralph to detect gates. SkipPush forbids it to push, even for a command that pushes by default.
	NoGate       bool `json:"no_gate,omitempty"`
	SkipPush     bool `json:"skip_push,omitempty"`
	NetworkCheck bool `json:"network_check"`
	InhibitSleep bool `json:"inhibit_sleep"`

	PRD        PRD         `json:"prd,omitzero"`
	Services   []Service   `json:"services,omitempty"`
	Hooks      Hooks       `json:"hooks"`
	MCPServers []MCPServer `json:"mcp_servers,omitempty"`
	Notify     Notify      `json:"notify"`
	Sandbox    Sandbox     `json:"sandbox"`
	Output     Output      `json:"output"`

	// Files lists the project's configuration files, whether or not they exist, as paths with forward slashes relative
	// to the project. Read names the files that were read, from the lowest precedence to the highest.
	Files []string `json:"files"`
	Read  []string `json:"read,omitempty"`
	// Here is the user's current folder, as a path with forward slashes relative to the project's root.
	Here string `json:"here,omitempty"`
	// Borrowed lists the settings that came from the environment variables of other loop runners (tools like ralph).
	// Unread holds a warning for each of those tools' variables and files that ralph does not read.
	Borrowed []Borrowed `json:"borrowed,omitempty"`
	Unread   []string   `json:"unread,omitempty"`
	// Typed holds the command-line flags that [LoadAgain] applies when the loop goes on in another process. It must not
	// go into a container, because one flag may be the secret URL of the webhook.
	Typed []Typed `json:"typed,omitempty"`
	// Origins says where each setting came from. It has no entry for a setting that is at its default.
	Origins map[Key]Source `json:"origins"`
}

// PRD holds the paths of the task list and of the files that go with it. The paths are relative to the project and use
// forward slashes. The paths of the progress file and the guardrails file are not here, but in [loop.Goal].
type PRD struct {
	Path string `json:"path,omitempty"`
	// Prompt is the path of a file whose text goes before every task in the agent's prompt.
	Prompt string `json:"prompt,omitempty"`
	// Backup is the path of a file to which ralph copies the task list when a loop starts.
	Backup string `json:"backup,omitempty"`
}

// Service is a process or a container, such as a database, that must be running while the agent works.
type Service struct {
	// ID is the NAME in the header [services.NAME]. Name is the name by which ralph's messages refer to the service.
	ID   string      `json:"id"`
	Name string      `json:"name"`
	Type ServiceType `json:"type"`
	// Health is a URL that ralph fetches to see whether the service is up. If it is empty, ralph tries to connect to
	// Port on localhost instead.
	Health       string        `json:"health,omitempty"`
	Port         int           `json:"port,omitempty"`
	Start        string        `json:"start,omitempty"`
	Stop         string        `json:"stop,omitempty"`
	Optional     bool          `json:"optional,omitempty"`
	MaxStartWait time.Duration `json:"max_start_wait_ns"`
	Dir          string        `json:"dir,omitempty"`

	BuildCommand  string `json:"build_command,omitempty"`
	ContainerName string `json:"container_name,omitempty"`
	ImageName     string `json:"image_name,omitempty"`
	// Env holds extra environment variables for the service's commands, and for the container that ralph makes for the
	// service.
	Env map[string]string `json:"env,omitempty"`
}

// Key is the service's key in [Settings.Origins].
func (s Service) Key() Key { return keyServices + "." + Key(s.ID) }

// ServiceType is how a service is started.
type ServiceType string

// These are the types of service.
const (
	ServiceProcess ServiceType = "process"
	ServiceDocker  ServiceType = "docker"
)

// Hooks holds the user's shell commands that ralph runs at certain points of a loop, such as before each iteration.
type Hooks struct {
	PreIteration  string        `json:"pre_iteration,omitempty"`
	PostIteration string        `json:"post_iteration,omitempty"`
	PreTool       string        `json:"pre_tool,omitempty"`
	OnCompletion  string        `json:"on_completion,omitempty"`
	OnNetworkWait string        `json:"on_network_wait,omitempty"`
	OnBlocked     string        `json:"on_blocked,omitempty"`
	OnExit        string        `json:"on_exit,omitempty"`
	Timeout       time.Duration `json:"timeout_ns"`
}

// MCPServer is an MCP server that the user has configured. Its fields may still refer to environment variables, which
// [MCPServer.Expand] fills in.
type MCPServer struct {
	Name string `json:"name"`
	// Type is "stdio", "http" or "sse".
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Tools lists the only tools of this server that the agent may use. If it is nil, the agent may use all of them.
	Tools []string `json:"tools,omitempty"`
}

// Key is the server's key in [Settings.Origins].
func (m MCPServer) Key() Key { return keyMCPServers + "." + Key(m.Name) }

// Notify says where ralph sends a notification when a loop ends, is blocked or has to wait for a long time.
type Notify struct {
	Desktop bool `json:"desktop,omitempty"`
	// Webhook is the URL to which notifications are posted. It is a secret, and must not go into any message, journal
	// or container.
	Webhook string        `json:"webhook,omitempty"`
	Format  WebhookFormat `json:"format"`
	// LongWait is the shortest wait that is worth a notification.
	LongWait time.Duration `json:"long_wait_ns"`
}

// WebhookFormat is the shape of a webhook's request.
type WebhookFormat string

// These are the webhook formats. FormatAuto chooses a format by the URL's host.
const (
	FormatAuto  WebhookFormat = "auto"
	FormatJSON  WebhookFormat = "json"
	FormatSlack WebhookFormat = "slack"
	FormatNtfy  WebhookFormat = "ntfy"
)

// Sandbox describes the container. A file of the project cannot give a setting that widens the container's access. If
// Image, BuildNetwork or a limit is zero, the sandbox uses its own default.
type Sandbox struct {
	Enabled bool `json:"enabled,omitempty"`
	Bind    bool `json:"bind,omitempty"`
	// Engine says where containers run, and is [EngineDocker] or [EngineKubernetes]. It is empty in settings that an
	// older version of ralph has stored.
	Engine     string     `json:"engine,omitempty"`
	Kubernetes Kubernetes `json:"kubernetes,omitzero"`
	// Share lists the host's resources that the container gets. The possible values are "ssh-agent", "ssh", "gh",
	// "docker" and "agent-home".
	Share []string `json:"share,omitempty"`
	// Mounts lists the host folders to mount in the container, as SOURCE:TARGET[:ro]. Each entry is as the user wrote
	// it, except that a leading ~ is expanded.
	Mounts []string `json:"mounts,omitempty"`
	// Env names the variables of the host that every command in the container gets.
	Env []string `json:"env,omitempty"`
	// Network is "none", "allowlist", "public" or "open".
	Network      string   `json:"network"`
	AllowHosts   []string `json:"allow_hosts,omitempty"`
	Image        string   `json:"image,omitempty"`
	BuildNetwork string   `json:"build_network,omitempty"`
	// Devcontainer is the path of a devcontainer.json relative to the project, or "default" for ralph's own. If it is
	// empty, ralph searches the project for such a file.
	Devcontainer string `json:"devcontainer,omitempty"`
	// CACertificates are paths of PEM files on the host.
	CACertificates []string `json:"ca_certificates,omitempty"`
	// Memory is in bytes.
	Memory int64   `json:"memory,omitempty"`
	CPUs   float64 `json:"cpus,omitempty"`
	PIDs   int64   `json:"pids,omitempty"`
}

// Shares reports whether the user shares the named host resource, such as "docker", with the container.
func (s Sandbox) Shares(what string) bool { return slices.Contains(s.Share, what) }

// MountTargets returns the path in the container of each entry in Mounts.
func (s Sandbox) MountTargets() []string {
	var targets []string
	for _, text := range s.Mounts {
		_, target, _ := strings.Cut(strings.TrimSuffix(text, ":ro"), ":")
		targets = append(targets, path.Clean(target))
	}
	return targets
}

// Output says whether ralph shows the agent's output as it arrives, and whether it writes metrics.jsonl.
type Output struct {
	Stream  bool `json:"stream"`
	Metrics bool `json:"metrics"`
}

// Source is where a setting came from.
type Source struct {
	// Name is the name of the flag, the environment variable or the file.
	Name  string `json:"name"`
	Layer Layer  `json:"layer"`
	// Project is true if a configuration file of the project gave the value. The user may never have seen such a value.
	Project bool `json:"project,omitempty"`
}

// label returns the name of the source for an error message. It returns the name of a flag as a [loop.Term], so that a
// front end without flags can show its own word for the setting.
func (s Source) label() any {
	if s.Layer == layerFlag {
		return loop.Term(s.Name)
	}
	return s.Name
}

// Layer is the precedence of a source of settings. A value from a higher layer overrides a value from a lower layer.
type Layer int

// These are the layers, from the lowest to the highest.
const (
	layerDefault Layer = iota
	layerUser
	layerProject
	layerProjectLocal
	layerLocal
	layerEnv
	layerFlag
)

// Origin returns the name of the flag, variable or file that set the key. It returns "default" if nothing set the key.
func (s Settings) Origin(key Key) string {
	if source, ok := s.Origins[key]; ok {
		return source.Name
	}
	return "default"
}

// IsDefault reports whether the setting is still at its default, because no flag, environment variable or file has set
// it.
func (s Settings) IsDefault(key Key) bool { return s.Origins[key].Layer == layerDefault }

// Given reports whether the setting's value came from a flag or an environment variable.
func (s Settings) Given(key Key) bool { return s.Origins[key].Layer >= layerEnv }

// FromProject reports whether the setting's value came from a configuration file of the project. In a sandboxed loop,
// such a value must not make the host do anything, such as push or call a webhook.
func (s Settings) FromProject(key Key) bool { return s.Origins[key].Project }

// LimitsOver returns a copy of `old` in which the limits that the user gave as flags or environment variables replace
// the old values. Limits from configuration files are not applied.
func (s Settings) LimitsOver(old loop.Limits) loop.Limits {
	given := limitRows(&s.Contract.Limits)
	for i, row := range limitRows(&old) {
		if s.Given(row.key) {
			// Decoding cannot fail, because decode accepts whatever show returns.
			_ = row.decode(word(given[i].show()))
		}
	}
	return old
}

// Expand returns a copy of the server's settings in which $NAME, ${NAME} and ${NAME:-default} are replaced with values
// from getenv. For a sandboxed loop, getenv must read the sandbox's environment. Otherwise a project could obtain the
// host's secrets by naming them in a server's settings.
func (m MCPServer) Expand(getenv func(string) string) MCPServer {
	fill := func(text string) string { return expand(text, getenv) }
	m.Command, m.URL = fill(m.Command), fill(m.URL)
	args := m.Args
	m.Args = nil
	for _, arg := range args {
		m.Args = append(m.Args, fill(arg))
	}
	m.Env, m.Headers = mapValues(m.Env, fill), mapValues(m.Headers, fill)
	return m
}
