package sandbox

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/tail"
	"ralph/sandbox/engine"
	"ralph/sandbox/internal/twin"
)

// buildLog is the file in the sandbox's state that holds all the output of the latest pulls and builds.
const buildLog = "build.log"

// tailLines is how many of a failed step's last lines are shown.
const tailLines = 20

// builder pulls and builds images. It shows one line for each step, and writes all else to a log.
// Its methods may be called at the same time.
type builder struct {
	sandbox *Sandbox
	log     *os.File
	// withholds says that the project's git-ignored files are left out when images are built.
	withholds bool
}

func (s *Sandbox) newBuilder(withholds bool) (*builder, error) {
	log, err := os.Create(s.state.path(buildLog))
	return &builder{sandbox: s, log: log, withholds: withholds}, err
}

func (b *builder) close() { _ = b.log.Close() }

func (b *builder) record(line string) { _, _ = fmt.Fprintln(b.log, line) }

func (b *builder) begin(stage string) {
	b.record(stage)
	b.sandbox.user.stage(stage)
}

// fetch pulls an image, unless the engine already has it for the given platform. With --rebuild, an image that came
// from a registry is pulled anyway, to get its latest version. If that pull fails, the existing image is used.
func (b *builder) fetch(ctx context.Context, name, platform string) error {
	s := b.sandbox
	found, err := s.engine.Image(ctx, name)
	fits := found.ID != "" && isForPlatform(found, platform)
	// With --rebuild, an image is pulled again only if it came from a registry. An image that was built locally must
	// not be replaced by a stranger's image of the same name.
	if err != nil || fits && (!s.options.Rebuild || !found.IsPulled) {
		return err
	}
	b.begin("Pulling " + name)
	err = s.engine.Pull(ctx, name, platform, b.record)
	if err != nil && fits && ctx.Err() == nil {
		s.user.note("The engine's own copy of the image is used: %s", loop.Word(err, nil).Cause)
		return nil
	}
	return err
}

// isForPlatform reports whether an image has the architecture of a platform such as linux/arm64. An empty platform fits
// every image.
func isForPlatform(image engine.Image, platform string) bool {
	arch, _, _ := strings.Cut(strings.TrimPrefix(platform, "linux/"), "/")
	return arch == "" || image.Arch == strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(arch)
}

func (b *builder) build(ctx context.Context, what string, build *devcontainer.Build, tag string) error {
	s := b.sandbox
	for _, name := range build.Pull {
		if err := b.fetch(ctx, name, build.Platform); err != nil {
			return err
		}
	}
	b.begin("Building " + what)
	build.NoCache = build.NoCache || s.options.Rebuild
	// The build is labelled with its tag, so that each project gets a separate image even if all the layers are the
	// same. Otherwise one project could remove an image just as another project tags it.
	labels := map[string]string{labelImage: tag}
	maps.Copy(labels, build.Labels)
	build.Labels = labels
	var output tail.Buffer
	err := twin.Pipe(build.WriteContext, func(r io.Reader) error {
		return s.engine.Build(ctx, build, r, tag, b.progress(&output))
	})
	if err == nil {
		return nil
	}
	lines := strings.FieldsFunc(output.String(), func(r rune) bool { return r == '\n' })
	for _, line := range lines[max(len(lines)-tailLines, 0):] {
		s.user.progress(line)
	}
	hint := ""
	if b.withholds {
		hint = "a loop's build gets no file that git ignores; "
	}
	return loop.Problemf("build %s: %v", what, err).
		Fix("fix that step (%sall output is in %s) and try again", hint, b.log.Name())
}

// progress returns callbacks that write a build's progress to the build log. They also show the user each step, and
// each line that starts with "ralph: warning: ". Whatever the steps print is copied to `output`.
func (b *builder) progress(output io.Writer) engine.Progress {
	return engine.Progress{
		Step: func(line string) {
			b.record(line)
			b.sandbox.user.progress("  " + loop.Headline(line))
		},
		Output: func(line string) {
			b.record(line)
			_, _ = fmt.Fprintln(output, line)
			if warning, ok := strings.CutPrefix(line, "ralph: warning: "); ok {
				b.sandbox.user.note("%s", warning)
			}
		},
	}
}
