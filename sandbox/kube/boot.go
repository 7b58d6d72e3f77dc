package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"ralph/loop"
	"ralph/loop/tail"
)

// bootScript is the shell script that prepares a new pod. It reads the devcontainer's environment variables from stdin,
// because they must not be in the pod's spec. If the image contains a ralph executable, the script installs it as a
// symbolic link, or as a copy if $1 is true. It prints the pod's architecture, that executable's checksum (only if $2
// is true), and the environment.
const bootScript = `: >` + birthFile + `
mkdir -p ` + sharedDir + `/bin ` + stateDir + ` ` + ownDir + `/home
cat >` + envFile + `
cat >>` + envFile + ` <<'END'
[ "${HOME:-/}" != / ] && [ -w "$HOME" ] || export HOME=` + ownDir + `/home
export PATH="` + sharedDir + `/bin:$PATH"
END
sum=
if own=$(command -v ralph); then
	if [ "$1" = true ]; then cp "$own" ` + insideBinary + `; else ln -s "$own" ` + insideBinary + `; fi
	[ "$2" = false ] || sum=$(sha256sum <"$own") || true
fi
. ` + envFile + `
echo "$(uname -m) $sum"
cat /proc/self/environ`

// uploadScript reads ralph's compressed program from stdin, and installs it.
const uploadScript = `rm -f ` + insideBinary + `; gzip -dc >` + insideBinary + `; chmod 755 ` + insideBinary

// endMark is printed after a script's last command. If the output lacks it, the output was cut short.
const endMark = "\n-- end --"

// boot prepares a running pod for the project's programs. If `snapshot` is not empty, it is the path of an archive
// whose files the pod gets. An error that is not a [loop.Problem] is the cluster's fault.
func (d *Driver) boot(ctx context.Context, p *pod, snapshot string) error {
	p.imageID = imageDigest(p.status())
	config := d.template.image.Config
	imagesSum, isKnown := d.programs.sumIn(p.imageID)
	answer, err := p.script(ctx, strings.NewReader(exports(config.Env)), bootScript,
		strconv.FormatBool(len(config.Services) > 0), strconv.FormatBool(!isKnown))
	if err != nil {
		return err
	}
	head, environ, _ := strings.Cut(answer, "\n")
	machine, sum, _ := strings.Cut(head, " ")
	if !isKnown {
		imagesSum, _, _ = strings.Cut(sum, " ")
		d.programs.learn(p.imageID, imagesSum)
	}
	p.arch = cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[machine], machine)
	p.env = strings.Split(strings.TrimSuffix(environ, "\x00"), "\x00")
	if err := d.programs.give(ctx, p, imagesSum); err != nil {
		return err
	}
	if p.first, err = p.dial(ctx, workspaceContainer); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return d.checkCutOff(ctx, p) })
	group.Go(func() error { return p.restore(ctx, snapshot) })
	return group.Wait()
}

// exports returns a shell script that exports the variables. It leaves out any variable whose name is not valid in a
// shell.
func exports(env map[string]string) string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		isOdd := func(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }
		if name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, isOdd) {
			fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(env[name], "'", `'\''`))
		}
	}
	return script.String()
}

// script runs a shell script in the workspace's container with a plain exec, and returns its output. It is for the time
// before ralph runs in the pod and can serve a [link.Link].
func (p *pod) script(ctx context.Context, stdin io.Reader, script string, args ...string) (string, error) {
	var stdout strings.Builder
	var stderr tail.Buffer
	argv := append([]string{"/bin/sh", "-ec", script + "\nprintf %s '" + endMark + "'", "ralph"}, args...)
	err := p.exec(ctx, workspaceContainer, argv, remotecommand.StreamOptions{
		Stdin: stdin, Stdout: &limited{&stdout, maxAnswer}, Stderr: &stderr,
	})
	if exit, hasRun := errors.AsType[exec.CodeExitError](err); hasRun && (exit.Code == 126 || exit.Code == 127) {
		return "", loop.Problemf("the image lacks a program: %s", loop.Headline(stderr.LastLine())).
			Fix("it needs git, gzip and the usual tools of a shell")
	} else if isRefusedExec(err) {
		return "", p.client.explain("run a program in a pod", err)
	} else if err != nil {
		return "", fmt.Errorf("%w %s", err, loop.Headline(stderr.LastLine()))
	}
	answer, isWhole := strings.CutSuffix(stdout.String(), endMark)
	if !isWhole {
		return "", errors.New("its answer was cut short")
	}
	return answer, nil
}

// programs supplies pods with a ralph executable of the same version as the one on the host. The versions must match,
// because the two talk to each other over a [link.Link].
type programs struct {
	find func(arch string) (string, error)

	mu sync.Mutex
	// inImages maps an image's digest to the checksum of the ralph program in that image. The checksum is empty if the
	// image has no such program.
	inImages map[string]string
	byArch   map[string]*program
}

// program is the ralph executable for one architecture.
type program struct {
	sum        string
	compressed func() ([]byte, error)
}

func (all *programs) sumIn(image string) (sum string, isKnown bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	sum, isKnown = all.inImages[image]
	return sum, isKnown
}

func (all *programs) learn(image, sum string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.inImages == nil {
		all.inImages = map[string]string{}
	}
	all.inImages[image] = sum
}

// read returns the ralph executable for an architecture. It opens the file only once, because an upgrade may replace
// the file during the loop.
func (all *programs) read(arch string) (*program, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if known := all.byArch[arch]; known != nil {
		return known, nil
	}
	path, err := all.find(arch)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, loop.Problemf("read ralph's own program: %v", err).Fix("install it again")
	}
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return nil, err
	}
	found := &program{sum: fmt.Sprintf("%x", sum.Sum(nil)), compressed: sync.OnceValues(func() ([]byte, error) {
		defer func() { _ = file.Close() }()
		return compress(io.NewSectionReader(file, 0, size))
	})}
	if all.byArch == nil {
		all.byArch = map[string]*program{}
	}
	all.byArch[arch] = found
	return found, nil
}

func compress(r io.Reader) ([]byte, error) {
	var compressed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // Only a wrong level fails.
	if _, err := io.Copy(w, r); err != nil {
		return nil, err
	}
	err := w.Close()
	return compressed.Bytes(), err
}

// give uploads the ralph program to a pod. It does nothing if the pod's image already has the same program, which it
// finds out by comparing the program's checksum with imagesSum.
func (all *programs) give(ctx context.Context, p *pod, imagesSum string) error {
	wanted, err := all.read(p.arch)
	if err != nil || wanted.sum == imagesSum {
		return err
	}
	data, err := wanted.compressed()
	if err == nil {
		_, err = p.script(ctx, bytes.NewReader(data), uploadScript)
	}
	return err
}
