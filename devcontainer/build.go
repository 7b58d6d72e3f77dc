package devcontainer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/moby/patternmatcher/ignorefile"
	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/realpath"
)

// Build is one image build.
type Build struct {
	// Dockerfile is a path in the archive that WriteContext writes.
	Dockerfile                string
	Args, Labels              map[string]string
	Target, Network, Platform string
	CacheFrom, ExtraHosts     []string
	NoCache                   bool
	// Pull lists the images that the Dockerfile uses. The caller first pulls those that the engine lacks.
	Pull []string

	// files holds generated files. They come first in the archive, and replace any file of the same name in the folder
	// `dir`.
	files []file
	// dir is the folder on the host that holds the build context. It is "" if the context has only generated files.
	dir string
	// ignore holds the patterns of .dockerignore.
	ignore []string
	// withholds reports whether a file in the context's folder must stay out of the archive, whatever .dockerignore
	// says.
	withholds func(name string) bool
	// sources lists what the Dockerfile copies from the context.
	sources []string
	// copied holds a digest of each file that the Dockerfile copies by name.
	copied []string
}

// loadImage decides where the container's image comes from. It sets d.Build if devcontainer.json names a Dockerfile, or
// if the default devcontainer is used. Otherwise it sets d.Image.
func (d *Definition) loadImage() (err error) {
	switch dockerfile := cmp.Or(d.config.Build.Dockerfile, d.config.Dockerfile); {
	case d.File == "":
		d.Build = d.generatedBuild(defaultDockerfile(d.options), layerFiles()...)
	case dockerfile != "":
		if d.Build, err = d.projectBuild(d.path(dockerfile)); err != nil {
			return d.doc.errorAt("build", err)
		}
	case d.config.Image != "":
		d.Image = d.config.Image
	default:
		return d.doc.errorAt("image", errors.New(`give an "image", or a "build" with a "dockerfile"`))
	}
	return nil
}

// generatedBuild returns the build of a Dockerfile that ralph has written.
func (d *Definition) generatedBuild(dockerfile []byte, files ...file) *Build {
	build := &Build{
		Dockerfile: "Dockerfile", Args: map[string]string{}, Network: d.options.BuildNetwork, Platform: d.run.Platform,
		files: append(files, plainFile("Dockerfile", dockerfile), plainFile(certsFile, d.certs)),
	}
	d.offerBaseImage(build, dockerfile)
	build.Pull = parseDockerfile(dockerfile, build.Args).images("")
	return build
}

// AddProgram returns the build that puts one executable file into an image.
func AddProgram(image, target string, program []byte) *Build {
	dockerfile := fmt.Appendf(nil, "FROM %s\nCOPY program %s\n", image, target)
	files := []file{plainFile("Dockerfile", dockerfile), {Name: "program", Mode: 0o755, Data: program}}
	return &Build{Dockerfile: "Dockerfile", files: files}
}

// offerBaseImage passes the base image from the user's settings to a build, if the Dockerfile mentions the build
// argument for it. ralph's default Dockerfile does, and so does a copy of it that [WriteDefault] has put in a project.
func (d *Definition) offerBaseImage(build *Build, dockerfile []byte) {
	if d.options.BaseImage != "" && bytes.Contains(dockerfile, []byte(baseImageArg)) {
		build.Args[baseImageArg] = d.options.BaseImage
	}
}

func (d *Definition) projectBuild(name string) (*Build, error) {
	config := d.config.Build
	dockerfile, err := d.read(name)
	if err != nil {
		return nil, err
	}
	build := &Build{
		Args: map[string]string{}, Target: config.Target, CacheFrom: config.CacheFrom, Platform: d.run.Platform,
	}
	if err := d.applyBuildOptions(build); err != nil {
		return nil, err
	}
	return build, d.fillBuild(build, name, dockerfile, d.path(cmp.Or(config.Context, d.config.Context, ".")))
}

// fillBuild sets the Dockerfile and the context of a build that the project describes. The parameter `name` is the
// Dockerfile's path.
func (d *Definition) fillBuild(build *Build, name string, dockerfile []byte, context string) (err error) {
	if build.dir, err = d.reach(context); err != nil {
		return err
	}
	if build.ignore, err = d.readIgnore(name+".dockerignore", filepath.Join(context, ".dockerignore")); err != nil {
		return err
	}
	build.withholds = d.withholds
	d.chooseNetwork(build)
	d.offerBaseImage(build, dockerfile)

	build.Dockerfile = ".devcontainer.Dockerfile"
	if rel, ok := realpath.Below(context, name); ok {
		build.Dockerfile = rel
	}
	build.files = []file{plainFile(build.Dockerfile, dockerfile)}
	parsed := parseDockerfile(dockerfile, build.Args)
	if len(parsed.stages) == 0 {
		return fmt.Errorf("%s has no FROM line", d.display(name))
	}
	if len(d.certs) > 0 && slices.Contains(parsed.sources, certsFile) {
		build.files = append(build.files, plainFile(certsFile, d.certs))
	}
	build.Pull = parsed.images(build.Target)
	build.copied = digestSources(build.dir, parsed.sources, filepath.Join(d.options.Project, ".devcontainer"))
	build.sources = parsed.sources
	return nil
}

// applyBuildOptions reads build.args, and the flags of docker build that ralph understands.
func (d *Definition) applyBuildOptions(build *Build) error {
	args := &d.config.Build.Args
	flags := pflag.NewFlagSet("options", pflag.ContinueOnError)
	flags.Func("build-arg", "", d.assign(args))
	flags.StringVar(&build.Target, "target", build.Target, "")
	flags.StringVar(&build.Platform, "platform", build.Platform, "")
	flags.StringVar(&build.Network, "network", "", "")
	flags.BoolVar(&build.NoCache, "no-cache", false, "")
	flags.Func("add-host", "", collect(&build.ExtraHosts, verbatim))
	flags.Func("cache-from", "", collect(&build.CacheFrom, verbatim))
	flags.Func("label", "", labels(&build.Labels))
	// The flag is accepted and ignored, because ralph shows progress in its own way.
	flags.String("progress", "", "")
	if err := parseFlags(flags, d.config.Build.Options); err != nil {
		return loop.Errorf("options: %v", err)
	}
	for name, value := range *args {
		build.Args[name] = string(value)
	}
	return nil
}

// chooseNetwork sets the network of a build. The network from the user's settings applies if the build names none, or
// if the setting is "none". chooseNetwork also records a [Request] for a network that needs the user's approval, and
// one for each --add-host.
func (d *Definition) chooseNetwork(build *Build) {
	if !slices.Contains([]string{"", "default", "none", d.options.BuildNetwork}, build.Network) {
		detail := "a build with --network=" + build.Network
		d.asked = append(d.asked, Request{Kind: requestNetwork, Detail: detail, Origin: d.doc.name})
	}
	for _, host := range build.ExtraHosts {
		detail := "a build with --add-host=" + host
		d.asked = append(d.asked, Request{Kind: requestNetwork, Detail: detail, Origin: d.doc.name})
	}
	if d.options.BuildNetwork == "none" || build.Network == "" {
		build.Network = d.options.BuildNetwork
	}
}

// readIgnore returns the .dockerignore patterns in the first of the named files that exists. It returns nil if none
// exists.
func (d *Definition) readIgnore(names ...string) ([]string, error) {
	for _, name := range names {
		if data, err := d.read(name); err == nil {
			return ignorefile.ReadAll(bytes.NewReader(data))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, nil
}

// digestSources returns digests of the files that a Dockerfile's COPY and ADD instructions name. It descends into a
// folder only if that is within `own`, the project's .devcontainer folder. Otherwise, with `COPY . .`, every edit of
// the project would cause a rebuild. An unreadable file is no error here, because the build will report it.
func digestSources(dir string, sources []string, own string) (digests []string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	digest := func(name string, item fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if _, ok := realpath.Below(own, filepath.Join(dir, name)); item.IsDir() && !ok {
			return fs.SkipDir
		}
		if info, err := item.Info(); err == nil && info.Size() > maxDocument {
			digests = append(digests, fmt.Sprint(name, info.Size(), info.ModTime().UnixNano()))
		} else if item.Type().IsRegular() {
			data, _ := root.ReadFile(name)
			digests = append(digests, fmt.Sprintf("%s %x", name, sha256.Sum256(data)))
		}
		return nil
	}
	for _, source := range sources {
		matches, _ := fs.Glob(root.FS(), path.Join(".", path.Clean("/"+source)))
		for _, match := range matches {
			// WalkDir's error is ignored, because the callback `digest` never fails.
			_ = fs.WalkDir(root.FS(), match, digest)
		}
	}
	return digests
}
