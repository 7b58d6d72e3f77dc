package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/textfile"
)

// These are the project's configuration files.
const (
	ProjectFile = "ralph.toml"
	LocalFile   = "ralph.local.toml"
	// CLILocalFile is the file of local settings of another loop runner, ralph-cli. It serves the same purpose as
	// LocalFile.
	CLILocalFile = ".ralph/settings.local.json"

	cliFile = ".ralph/settings.json"
)

const maxFile = 256 << 10

// Sources says where settings come from.
type Sources struct {
	// Dir is the project's root.
	Dir string
	// Base is the user's current folder. A relative path in --config is resolved against it. If Base is empty, the
	// process's working folder is used.
	Base string
	// Flags holds parsed flags that [AddFlags] or a similar function has registered. It may be nil.
	Flags *pflag.FlagSet
	// Overrides lets a front end with no command line give settings as if they were flags. Each value is the text that
	// the user would type after the setting's flag. An empty value is ignored.
	Overrides map[Key]string
	// Getenv returns the value of an environment variable. If it is nil, the environment is taken to be empty.
	Getenv func(string) string
	// Borrow makes Load also read the environment variables of other loop runners (tools like ralph), with the lowest
	// precedence. The caller must show the user which of those variables were used.
	Borrow bool
	// Backend is the backend to use if no flag, variable or file names one. If this field is empty too, the loop uses
	// the first backend that is installed.
	Backend Default
}

// Default is a fallback value for a setting, used if no flag, variable or file gives one. Origin says where the
// fallback comes from, such as "ralph enable".
type Default struct{ Value, Origin string }

// UserDir returns the folder of the user's own configuration. It returns "" if the environment names neither such a
// folder nor a home folder.
func UserDir(getenv func(string) string) string {
	switch {
	case getenv("RALPH_CONFIG_DIR") != "":
		return getenv("RALPH_CONFIG_DIR")
	case filepath.IsAbs(getenv("XDG_CONFIG_HOME")):
		return filepath.Join(getenv("XDG_CONFIG_HOME"), "ralph")
	case getenv("HOME") != "":
		return filepath.Join(getenv("HOME"), ".config", "ralph")
	}
	return ""
}

// Load reads and checks the settings. It runs no program and writes nothing.
func Load(from Sources) (Settings, error) {
	if from.Getenv == nil {
		from.Getenv = func(string) string { return "" }
	}
	d := newDraft()
	d.dir, d.home = from.Dir, from.Getenv("HOME")
	d.Files = []string{ProjectFile, LocalFile, cliFile, CLILocalFile, copilotFile}
	d.Here = from.here()

	var layers []func() error
	for _, f := range d.files(from) {
		layers = append(layers, func() error { return d.readFile(f) })
	}
	layers = append(layers, func() error { return d.readEnv(from.Getenv) }, func() error { return d.readFlags(from) })
	for _, read := range layers {
		below := d.agent
		if err := read(); err != nil {
			return Settings{}, err
		}
		if err := d.settleAgent(below); err != nil {
			return Settings{}, err
		}
	}
	if d.agent.Backend == "" && from.Backend.Value != "" {
		d.agent.Backend, d.Origins[KeyBackend] = from.Backend.Value, Source{Name: from.Backend.Origin, Layer: layerUser}
	}
	if from.Borrow {
		if err := d.borrow(from.Getenv); err != nil {
			return Settings{}, err
		}
	}
	if err := d.settle(from.Flags); err != nil {
		return Settings{}, err
	}
	d.Typed = lasting(from)
	return d.Settings, nil
}

// file is a configuration file that Load looks for. The file need not exist, unless `required` is set.
type file struct {
	Source
	path     string
	required bool
}

// files returns the configuration files to read, from the lowest precedence to the highest.
func (d *draft) files(from Sources) []file {
	var files []file
	if dir := UserDir(from.Getenv); dir != "" {
		path := filepath.Join(dir, "config.toml")
		files = append(files, file{Source: Source{Name: path, Layer: layerUser}, path: path})
	}
	if path := from.configFile(); path != "" {
		return append(files, d.namedFile(path))
	}
	own := func(name string, layer Layer) file {
		return file{Source: Source{Name: name, Layer: layer, Project: true}, path: filepath.Join(d.dir, name)}
	}
	files = append(files, own(copilotFile, layerProject))
	if _, err := os.Lstat(filepath.Join(d.dir, ProjectFile)); errors.Is(err, fs.ErrNotExist) {
		files = append(files, own(cliFile, layerProject), own(CLILocalFile, layerProjectLocal))
		return append(files, own(LocalFile, layerLocal))
	}
	return append(files, own(ProjectFile, layerProject), own(LocalFile, layerLocal))
}

// here returns the user's current folder as a path with forward slashes, relative to the project's root. It returns "."
// if the user is outside the project.
func (from Sources) here() string {
	base, _ := filepath.Abs(from.Base)
	if path, ok := inside(from.Dir, resolved(base)); ok {
		return path
	}
	return "."
}

// configFile returns the path that --config or RALPH_CONFIG gives, or "" if neither is set.
func (from Sources) configFile() string {
	given := append([]string{lookup(from.Getenv, configFlag)}, typed(from.Flags, configFlag)...)
	path := given[len(given)-1]
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(from.Base, path)
}

// namedFile describes the file that --config names. If the file lies in the project, it is marked as a file of the
// project, and so may not give an agent or a sandbox more access. Otherwise it is trusted like the user's own
// configuration.
func (d *draft) namedFile(path string) file {
	f := file{Source: Source{Name: path, Layer: layerProject}, path: path, required: true}
	path, _ = filepath.Abs(path)
	root, _ := filepath.Abs(d.dir)
	// A configuration file counts as the project's if the file itself, or a symbolic link that leads to it, lies in the
	// project. So its path is checked both with and without the links resolved.
	inRealFolder := filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
	for _, path := range []string{path, inRealFolder, resolved(path)} {
		for _, root := range []string{root, resolved(root)} {
			if name, ok := inside(root, path); ok {
				f.Project = true
				if !slices.Contains(d.Files, name) {
					d.Files = append(d.Files, name)
				}
			}
		}
	}
	return f
}

// resolved returns the path with its symbolic links resolved. If that fails, it returns the path unchanged.
func resolved(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func (d *draft) readFile(f file) error {
	data, err := readText(f.path)
	switch {
	case err == nil:
	case !f.required && absent(err):
		return nil
	default:
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return loop.Problemf("read %s: %v", f.Name, err).Fix("fix it, or name another file with --config")
	}
	d.source = f.Source
	d.Read = append(d.Read, f.Name)
	if err := d.readData(f.Name, data); err != nil {
		return err
	}
	if f.required {
		d.rebaseOnFile(f)
	}
	return nil
}

// readData applies the settings in data, which is the content of the named file. The name decides the file's format.
func (d *draft) readData(name string, data []byte) (err error) {
	switch {
	case name == copilotFile:
		err = d.readCopilotServers(data)
	case strings.EqualFold(filepath.Ext(name), ".json"):
		err = d.readCLISettings(data)
	default:
		err = d.readTOML(data)
	}
	if p, ok := errors.AsType[placedError](err); ok {
		return loop.Errorf("%s:%d: %v", name, 1+bytes.Count(data[:p.offset], []byte("\n")), err)
	}
	return err
}

// absent reports whether err means that the file does not exist. That includes the case in which a parent, such as
// .ralph, is a file and not a folder.
func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func readText(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > maxFile:
		return nil, fmt.Errorf("larger than %d KiB", maxFile>>10)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return []byte(textfile.Plain(data)), nil
}

func (d *draft) readTOML(data []byte) error {
	root, err := parseTOML(data)
	if err != nil {
		return err
	}
	return d.readTable(root, d.table(), d.set)
}

// readTable applies the settings of a configuration file whose top-level table is `root`. If the file is not valid and
// none of its keys looks like one of ralph's, the error suggests that the file belongs to another tool. The user's own
// config.toml never gets that hint.
func (d *draft) readTable(root *node, rows []row, set func(row, *node) error) error {
	err := walk(root, "", rows, set)
	if err == nil || d.source.Layer == layerUser {
		return err
	}
	const typo, sample = 2, 20
	entries := root.entries()
	for _, entry := range entries[:min(len(entries), sample)] {
		if _, distance := nearestKey(entry.name, rows); distance <= typo {
			return err
		}
	}
	const advice = "if the file is another tool's, leave it and name one for ralph with --config"
	return loop.Errorf("%v (no key here is ralph's: "+advice+")", err)
}

// set decodes `value` into the setting r, and records which flag, variable or file the value came from. It returns an
// error if the value is not valid, or if a file of the project gives a value that only the user may give.
func (d *draft) set(r row, value *node) error {
	before := r.show()
	if err := r.decode(value); err != nil {
		return err
	}
	isSwitchedOff := r.placeholder == boolean.placeholder && r.show() == "false"
	widened := slices.Index(r.widths, r.show()) > slices.Index(r.widths, before)
	if d.source.Project && (r.privileged && !isSwitchedOff || widened) {
		const move = "put it in your own config.toml (in ~/.config/ralph, or $RALPH_CONFIG_DIR)"
		refusal := loop.Problemf("a project's file may not grant this")
		if r.flags == "" {
			return value.at(refusal.Fix(move))
		}
		return value.at(refusal.Fix("use %s, or %s", loop.Term("--"+r.names()[0]), move))
	}
	d.Origins[r.key] = d.source
	return nil
}
