// Command dist builds the files of a release: an archive for each platform, a Debian package for each Linux platform,
// and their checksums. It needs only Go and git, runs in the root of the checkout, and gives the same bytes for the
// same commit.
//
// There is no archive for Windows, because ralph cannot stop an agent's child processes there. Windows users run the
// Linux build inside WSL.
//
//	go run ./scripts/dist [-o DIR] [-version VERSION] [OS/ARCH...]
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	out := flag.String("o", "dist", "the folder to write to")
	version := flag.String("version", "", "the version to stamp in (default: from git describe)")
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	}
	if err := dist(*out, *version, targets); err != nil {
		log.Fatal("dist: ", err)
	}
}

// release holds what all the packages of one version share.
type release struct {
	version string
	// date is the date of the commit. Every packed file gets this date, so that a build can be repeated exactly.
	date time.Time
	// scratch is the temporary folder into which the binaries are built.
	scratch           string
	docs, completions []file
}

// file is an entry of an archive, or a finished package. Its name is a path with forward slashes.
type file struct {
	name       string
	data       []byte
	executable bool
}

// dist writes the packages for the targets, and their checksums, into the folder `out`.
func dist(out, version string, targets []string) error {
	scratch, err := os.MkdirTemp("", "ralph-dist")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	r, err := newRelease(version, scratch)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o750); err != nil {
		return err
	}

	var sums bytes.Buffer
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "/")
		packages, err := r.packages(system, arch)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		for _, p := range packages {
			if err := publish(out, p); err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(p.data), p.name)
		}
	}
	return publish(out, file{name: "checksums.txt", data: sums.Bytes()})
}

func publish(dir string, f file) error {
	path := filepath.Join(dir, f.name)
	log.Print(path)
	return os.WriteFile(path, f.data, 0o644) //nolint:gosec // a release is for everyone to read
}

// newRelease gathers the parts that are the same on every platform. An empty version is taken from git.
func newRelease(version, scratch string) (release, error) {
	commit, err := run(nil, "git", "log", "-1", "--format=%ct")
	if err != nil {
		return release{}, err
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(commit), 10, 64)
	if err != nil {
		return release{}, fmt.Errorf("read the commit's date: %w", err)
	}
	if version == "" {
		if version, err = run(nil, "git", "describe", "--tags", "--always", "--dirty"); err != nil {
			return release{}, err
		}
	}

	r := release{version: strings.TrimSpace(version), date: time.Unix(seconds, 0).UTC(), scratch: scratch}
	if r.docs, err = documents(); err != nil {
		return release{}, err
	}
	program, err := r.build(runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return release{}, err
	}
	r.completions, err = completions(program)
	return r, err
}

// completions asks a ralph binary for the completion script of each shell.
func completions(program string) ([]file, error) {
	var scripts []file
	for _, c := range []struct{ shell, path string }{
		{"bash", "share/bash-completion/completions/ralph"},
		{"zsh", "share/zsh/vendor-completions/_ralph"},
		{"fish", "share/fish/vendor_completions.d/ralph.fish"},
	} {
		script, err := run(nil, program, "completion", c.shell)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, file{name: c.path, data: []byte(script)})
	}
	return scripts, nil
}

// documents returns the manual, the licence, and the licences of the modules that are linked in.
func documents() ([]file, error) {
	listed, err := run(nil, "git", "ls-files", "README.md", "CHANGELOG.md", "LICENSE", "docs")
	if err != nil {
		return nil, err
	}
	var docs []file
	for name := range strings.FieldsSeq(listed) {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		docs = append(docs, file{name: "share/doc/ralph/" + name, data: data})
	}
	notices, err := notices()
	return append(docs, file{name: "share/doc/ralph/NOTICES", data: notices}), err
}

// notices joins the licence files of all the modules that are linked into ralph on any released system.
func notices() ([]byte, error) {
	var text bytes.Buffer
	seen := map[string]bool{}
	for _, system := range []string{"linux", "darwin"} {
		modules, err := run([]string{"GOOS=" + system, "CGO_ENABLED=0"}, "go", "list", "-deps",
			"-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/ralph")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(modules) {
			module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
			if seen[module] {
				continue
			}
			seen[module] = true
			if err := addNotices(&text, module, dir); err != nil {
				return nil, err
			}
		}
	}
	return text.Bytes(), nil
}

// addNotices appends a module's licence files to the buffer `text`. The parameter `dir` is the module's folder.
func addNotices(text *bytes.Buffer, module, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !isNotice(entry.Name()) || entry.IsDir() {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(text, "==== %s: %s\n\n%s\n", module, entry.Name(), data)
	}
	return nil
}

func isNotice(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasPrefix(name, "LICEN") || strings.HasPrefix(name, "NOTICE") || strings.HasPrefix(name, "COPYING")
}

// build compiles ralph for a platform, unless that has been done already, and returns the path of the binary.
func (r release) build(system, arch string) (string, error) {
	path := filepath.Join(r.scratch, system+"-"+arch)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	_, err := run([]string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"},
		"go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+r.version, "-o", path, "./cmd/ralph")
	return path, err
}

// binary returns ralph for a platform, as an archive entry with the given name.
func (r release) binary(name, system, arch string) (file, error) {
	path, err := r.build(system, arch)
	if err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(path)
	return file{name, data, true}, err
}

// run runs a program with some more variables, and returns its standard output.
func run(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return string(out), nil
}
