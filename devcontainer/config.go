package devcontainer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// hostAccess holds the properties, such as privileges, mounts and lifecycle commands, that can be set in any of three
// places: a Feature, the image's label and devcontainer.json. The values from all three are merged.
type hostAccess struct {
	Init        bool        `json:"init"`
	Privileged  bool        `json:"privileged"`
	CapAdd      []string    `json:"capAdd"`
	SecurityOpt []string    `json:"securityOpt"`
	Mounts      []mountSpec `json:"mounts"`
	Entrypoint  string      `json:"entrypoint"`

	OnCreate      commands `json:"onCreateCommand"`
	UpdateContent commands `json:"updateContentCommand"`
	PostCreate    commands `json:"postCreateCommand"`
	PostStart     commands `json:"postStartCommand"`
	PostAttach    commands `json:"postAttachCommand"`
}

// metadata holds the properties that are merged from an image's label and from devcontainer.json.
type metadata struct {
	hostAccess
	ContainerEnv    map[string]scalar  `json:"containerEnv"`
	RemoteEnv       map[string]*scalar `json:"remoteEnv" expand:"late"`
	ContainerUser   string             `json:"containerUser"`
	RemoteUser      string             `json:"remoteUser"`
	UpdateUID       *bool              `json:"updateRemoteUserUID"`
	EnvProbe        envProbe           `json:"userEnvProbe"`
	OverrideCommand *bool              `json:"overrideCommand"`
	ForwardPorts    []scalar           `json:"forwardPorts"`
}

// config is devcontainer.json.
type config struct {
	metadata
	Image string      `json:"image"`
	Build buildConfig `json:"build"`
	// Dockerfile and Context are the older spellings of build.dockerfile and build.context.
	Dockerfile   string                    `json:"dockerFile"`
	Context      string                    `json:"context"`
	Compose      list                      `json:"dockerComposeFile"`
	Service      string                    `json:"service"`
	RunServices  []string                  `json:"runServices"`
	RunArgs      []string                  `json:"runArgs"`
	AppPort      list                      `json:"appPort"`
	Features     map[string]featureOptions `json:"features"`
	InstallOrder []string                  `json:"overrideFeatureInstallOrder"`
	Initialize   commands                  `json:"initializeCommand" expand:"host"`
}

type workspaceConfig struct {
	Folder  string `json:"workspaceFolder"`
	Mount   string `json:"workspaceMount"`
	Compose list   `json:"dockerComposeFile" expand:"never"`
}

type buildConfig struct {
	Dockerfile string            `json:"dockerfile"`
	Context    string            `json:"context"`
	Args       map[string]scalar `json:"args"`
	Target     string            `json:"target"`
	CacheFrom  list              `json:"cacheFrom"`
	Options    []string          `json:"options"`
}

// scalar holds a JSON string, number or boolean as text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', 'n', '{', '[':
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// list is a JSON value that may be an array, or a single item without the brackets. Each item is a string, a number or
// a boolean, and is held as text.
type list []string

func (l *list) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var items []scalar
	err := json.Unmarshal(data, &items)
	*l = nil
	for _, item := range items {
		*l = append(*l, string(item))
	}
	return err
}

// option is the value of a Feature's option. An array is joined with commas, as in the reference CLI.
type option string

func (o *option) UnmarshalJSON(data []byte) error {
	var items list
	err := items.UnmarshalJSON(data)
	*o = option(strings.Join(items, ","))
	return err
}

// Hook is a moment in a container's life, named as in devcontainer.json.
type Hook string

// These are the hooks, in the order in which they run. The first three run once for each container. PostStart runs at
// each start, and PostAttach each time that someone enters.
const (
	OnCreate      Hook = "onCreateCommand"
	UpdateContent Hook = "updateContentCommand"
	PostCreate    Hook = "postCreateCommand"
	PostStart     Hook = "postStartCommand"
	PostAttach    Hook = "postAttachCommand"
)

// Step holds the commands that one source gives for one lifecycle hook. The source is the image's label, one Feature or
// devcontainer.json. The commands run in parallel, as the remote user and in the container's Folder. If a step fails,
// the later steps are skipped. A step is recorded as done only once it has succeeded.
type Step struct {
	Hook     Hook
	Origin   string
	Commands []Command
}

// Command is a program and its arguments. Name is set if the command comes from a JSON object of named commands, and is
// the command's key in that object.
type Command struct {
	Name string
	Argv []string
}

// commands is the value of a lifecycle property, such as postCreateCommand. In JSON it is a shell script, an array of
// arguments, or an object whose values have either form.
type commands []Command

func (c *commands) UnmarshalJSON(data []byte) error {
	named := map[string]json.RawMessage{}
	if data[0] != '{' {
		named[""] = data
	} else if err := json.Unmarshal(data, &named); err != nil {
		return err
	}
	*c = nil
	for _, name := range slices.Sorted(maps.Keys(named)) {
		var script string
		var argv []string
		if json.Unmarshal(named[name], &script) != nil && json.Unmarshal(named[name], &argv) != nil {
			return errors.New("a command must be a string, an array of strings, or an object of those")
		}
		if script != "" {
			argv = []string{"/bin/sh", "-c", script}
		}
		if len(argv) > 0 {
			*c = append(*c, Command{Name: name, Argv: argv})
		}
	}
	return nil
}

func (h hostAccess) commands(hook Hook) commands {
	return map[Hook]commands{
		OnCreate: h.OnCreate, UpdateContent: h.UpdateContent, PostCreate: h.PostCreate,
		PostStart: h.PostStart, PostAttach: h.PostAttach,
	}[hook]
}

// envProbe is a value of userEnvProbe.
type envProbe string

func (p *envProbe) UnmarshalText(text []byte) error {
	if *p = envProbe(text); *p != "none" && p.shellFlags() == "" {
		return fmt.Errorf("%q must be none, loginShell, interactiveShell or loginInteractiveShell", text)
	}
	return nil
}

func (p envProbe) shellFlags() string {
	flags := map[envProbe]string{"loginInteractiveShell": "-lic", "loginShell": "-lc", "interactiveShell": "-ic"}
	return flags[cmp.Or(p, "loginInteractiveShell")]
}
