package devcontainer

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"ralph/loop"
	"ralph/loop/realpath"
)

// Options are the user's settings. None of them comes from devcontainer.json.
type Options struct {
	// Project is the absolute path of the project's root.
	Project string
	// File names a devcontainer.json. Without it Load searches the project, and
	// uses the default if it finds none.
	File string
	// Default makes Load use ralph's embedded devcontainer, even if the project has its own.
	Default bool
	// LookupEnv reads the host's environment. If it is nil, the environment is empty.
	LookupEnv func(string) (string, bool) `json:"-"`
	// Private reports whether git ignores a file or folder, given its slash path from the project's root. It may be
	// nil.
	Private func(name string) bool `json:"-"`
	// Withhold keeps the files that git ignores, as reported by the function Private, out of every image build. It is
	// set if the container gets a copy of the project instead of a mount.
	Withhold bool
	// Granted reports whether the user allows an optional [Request]. If a request is refused, the container runs
	// without that access, but the request still appears in the Requests lists. If Granted is nil, every optional
	// request is allowed.
	Granted func(Request) bool `json:"-"`
	// Services are the services from the user's settings. They run in addition to those of the Compose files.
	Services []Service

	// BaseImage is the Debian image on which ralph builds the default image, and the Node installation for the agent
	// CLIs.
	BaseImage string
	// BuildNetwork is the network that image builds use. If it is empty, they use the engine's default network.
	BuildNetwork string
	// CACerts are PEM files that the image must trust.
	CACerts []string
	// DockerCLI adds the Docker client to the default image.
	DockerCLI bool
	// Agents are the agent CLIs that ralph installs in the image, whether that is the default image or the project's
	// own.
	Agents []Agent
	// Owner, if it is not nil, holds the UID and GID that the container's remote user should get. It is ignored if that
	// user is root or is given as a number, or if devcontainer.json sets updateRemoteUserUID to false.
	Owner *Owner
	// Dirs are made in the image and given to the remote user, so that the user owns a volume that is mounted there. A
	// relative path is under the user's home.
	Dirs []string
}

// Agent is an agent CLI: a program, and the npm package that holds it.
type Agent struct{ Program, Package string }

// Owner holds the user id and the group id of a user on the host.
type Owner struct{ UID, GID int }

// Definition is what the project's own files say about its container.
type Definition struct {
	// File is the path of devcontainer.json; it is empty for the default.
	File string
	// Hash is a digest that changes when the container must be made again. It covers the options, the configuration and
	// the files that a Dockerfile copies by name. It does not cover copied folders outside .devcontainer, or what an
	// image's or a Feature's tag points to.
	Hash string
	// Image names the image to pull, and Build says how to build one. Only one of them is set.
	Image string
	Build *Build
	// Services run beside the container.
	Services []Service
	// Initialize holds the commands of initializeCommand. They run in parallel, in the project's folder on the host,
	// before anything is built.
	Initialize []Command
	// Requests are what the project's files ask of the host. The requests of the image and the Features are missing
	// here, because they are not known until [Definition.Resolve] runs.
	Requests Requests
	// Notes say where the container will differ from what the files describe.
	Notes []string

	options Options
	doc     *document
	config  config
	vars    *variables
	// asked holds the requests as they were found, before they are sorted.
	asked     Requests
	workspace string
	run       runFlags
	// own is the Compose service that describes the workspace's own container. It is the zero value if Compose is not
	// used.
	own   Service
	links []link
	certs []byte
	// local holds the files of each local Feature, by its folder.
	local      map[string][]file
	lock       lockfile
	downloader downloader
}

// Load reads the project's definition. It reads a few local files and downloads nothing, so it is cheap enough for
// every start.
func Load(options Options) (*Definition, error) {
	// The links in the project's path are resolved, because it is later compared with other paths whose links are
	// resolved.
	project, err := filepath.EvalSymlinks(options.Project)
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	options.Project = project
	d := &Definition{options: options, local: map[string][]file{}}
	if d.File, err = find(options); err != nil {
		return nil, err
	}
	d.vars = newVariables(project, d.File, options.LookupEnv)
	d.vars.granted = options.Granted
	if err := d.load(); err != nil {
		return nil, d.vars.hideInError(err)
	}
	d.asked = append(d.asked, d.config.requests(d.doc.name, d.vars.id)...)
	d.Requests = d.asked.settle(d.vars)
	return d, nil
}

func (d *Definition) load() (err error) {
	if d.certs, err = readCerts(d.options.CACerts); err != nil {
		return err
	}
	if err := d.parse(); err != nil {
		return err
	}
	steps := []func() error{d.loadRunArgs, d.loadImage, d.loadFeatures, d.addServices}
	if len(d.config.Compose) > 0 {
		steps = []func() error{d.loadCompose, d.loadFeatures, d.addServices}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	d.config.Mounts = d.anchorBinds(d.config.Mounts)
	d.Initialize = d.config.Initialize
	for _, command := range d.Initialize {
		d.asked = append(d.asked, commandRequest(command, d.options.Project, d.doc.name))
	}
	return d.hash()
}

// nestedConfigs matches the devcontainer.json files that lie in subfolders of .devcontainer.
const nestedConfigs = ".devcontainer/*/devcontainer.json"

// find returns the devcontainer.json to use, or "" for the default.
func find(options Options) (string, error) {
	switch {
	case options.Default:
		return "", nil
	case options.File != "":
		return absolute(options.Project, options.File), nil
	}
	for _, name := range []string{".devcontainer/devcontainer.json", ".devcontainer.json"} {
		if _, err := os.Lstat(absolute(options.Project, name)); err == nil {
			return absolute(options.Project, name), nil
		}
	}
	found, err := fs.Glob(os.DirFS(options.Project), nestedConfigs)
	switch {
	case err != nil || len(found) == 0:
		return "", err
	case len(found) > 1:
		return "", loop.Problemf("the project has several devcontainers, %q", found).
			Fix("name one as devcontainer under [sandbox] in ralph.toml")
	}
	return absolute(options.Project, found[0]), nil
}

func (d *Definition) parse() (err error) {
	name, data := "the default devcontainer", asset("default/devcontainer.json")
	if d.File != "" {
		name = d.display(d.File)
		if data, err = d.read(d.File); err != nil {
			return err
		}
	}
	if d.doc, err = parseDocument(name, data); err != nil {
		return err
	}
	// The workspace's properties are decoded first, because any other property may refer to the workspace's folder.
	var place workspaceConfig
	if err := d.doc.decode(&place, d.vars); err != nil {
		return err
	}
	extra, err := d.placeWorkspace(place)
	if err != nil {
		return err
	}
	if err := d.doc.decode(&d.config, d.vars); err != nil {
		return err
	}
	d.config.Mounts = append(extra, d.config.Mounts...)
	return nil
}

// placeWorkspace chooses the project's path in the container, and the folder in which commands run. If the
// workspaceMount property mounts something other than the project, that mount is returned, to be treated like any
// other.
func (d *Definition) placeWorkspace(place workspaceConfig) (extra []mountSpec, err error) {
	folder := place.Folder
	if folder != "" && !path.IsAbs(folder) {
		return nil, d.doc.errorAt("workspaceFolder", fmt.Errorf("%q must be an absolute path", folder))
	}
	d.workspace = path.Join("/workspaces", filepath.Base(d.options.Project))
	if folder != "" && path.Clean(folder) != "/" && !strings.HasPrefix(path.Clean(folder)+"/", d.workspace+"/") {
		d.workspace = path.Clean(folder)
	}
	if len(place.Compose) > 0 {
		// A devcontainer that uses Compose ignores workspaceMount, because the Compose file's mounts decide where the
		// project goes. If workspaceFolder is not set, commands run in /, as the specification says.
		d.vars.folder = path.Clean(cmp.Or(folder, "/"))
		return nil, nil
	}
	if place.Mount != "" {
		mount, err := parseMount(place.Mount)
		switch {
		case err != nil:
			return nil, d.doc.errorAt("workspaceMount", err)
		case mount.Type == MountBind && absolute(d.options.Project, mount.Source) == d.options.Project:
			d.workspace = mount.Target
		case mount.Target == d.workspace:
			return nil, d.doc.errorAt("workspaceMount", loop.Problemf("%s must hold the project", mount.Target).
				Fix("use source=${localWorkspaceFolder},type=bind"))
		default:
			extra = []mountSpec{{mount}}
		}
	}
	d.vars.folder = path.Clean(cmp.Or(folder, d.workspace))
	return extra, nil
}

// hash sets d.Hash. It digests the decoded configuration instead of its text, so that changing a comment or an editor's
// setting causes no rebuild.
func (d *Definition) hash() error {
	sum := sha256.New()
	inputs := []any{
		d.options, d.config, d.own, d.Services, d.vars.folder, d.workspace, d.links, d.run, d.certs, d.lock, d.local,
		layerFiles(), asset("default/node.Dockerfile"),
	}
	builds := []*Build{d.Build}
	for _, service := range d.Services {
		builds = append(builds, service.Build)
	}
	for _, build := range builds {
		if build != nil {
			inputs = append(inputs, build, build.files, build.copied)
		}
	}
	if err := json.NewEncoder(sum).Encode(inputs); err != nil {
		return fmt.Errorf("hash the configuration: %w", err)
	}
	d.Hash = hex.EncodeToString(sum.Sum(nil))
	return nil
}

// Name returns the definition's name for use in messages. That is the path of devcontainer.json, or "the default
// devcontainer".
func (d *Definition) Name() string { return d.doc.name }

// Platform returns the platform that the Image must be for, or "" for the engine's own.
func (d *Definition) Platform() string { return d.run.Platform }

// path makes a path from devcontainer.json absolute. A relative path starts in the folder that holds devcontainer.json.
func (d *Definition) path(name string) string { return absolute(filepath.Dir(d.File), name) }

// display returns a path of the host in the form that messages show. A path inside the project is made relative to the
// project's root.
func (d *Definition) display(name string) string {
	if rel, ok := realpath.Below(d.options.Project, name); ok {
		return rel
	}
	return name
}

// reach returns the path `name` with its symbolic links resolved. If the result is outside the project, reach records a
// [Request] for the user's permission to read it.
func (d *Definition) reach(name string) (string, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w", d.display(name), fs.ErrNotExist)
	} else if err != nil {
		return "", err
	}
	if _, ok := realpath.Below(d.options.Project, resolved); !ok {
		d.asked = append(d.asked, Request{Kind: requestRead, Detail: resolved, Origin: d.display(d.File)})
	}
	return resolved, nil
}

// withholds reports whether a path of the host must stay out of every image build. That is so if [Options.Withhold] is
// set, and the path is in the project and ignored by git.
func (d *Definition) withholds(name string) bool {
	_, isInside := realpath.Below(d.options.Project, name)
	return d.options.Withhold && isInside && d.isPrivate(name)
}

// read returns the content of a file that the project's configuration names. If the file is outside the project, read
// adds a request for it.
func (d *Definition) read(name string) ([]byte, error) {
	if _, err := d.reach(name); err != nil {
		return nil, err
	}
	return readFile(name, maxDocument)
}
