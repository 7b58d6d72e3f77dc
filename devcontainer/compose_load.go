package devcontainer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"ralph/loop"
	"ralph/loop/realpath"
	"ralph/loop/textfile"
)

// composeReader reads a definition's Compose files. It controls which of the host's variables and files compose-go
// sees, so that those which need the user's approval are listed as a [Request].
type composeReader struct {
	*Definition
	// name is the name of the Compose files in messages. Relative paths in the files start in the folder `dir`.
	name, dir string
	// dotEnv holds the variables of the .env file beside the first Compose file.
	dotEnv  map[string]string
	project *types.Project
}

// readCompose merges the Compose files, and keeps the services that are to run.
func (d *Definition) readCompose() (*composeReader, error) {
	first := d.path(d.config.Compose[0])
	r := &composeReader{Definition: d, name: d.display(first), dir: filepath.Dir(first)}
	details := types.ConfigDetails{WorkingDir: r.dir}
	for _, name := range d.config.Compose {
		data, err := d.read(d.path(name))
		if err != nil {
			return nil, d.doc.errorAt("dockerComposeFile", err)
		}
		file := types.ConfigFile{Filename: d.display(d.path(name)), Content: []byte(textfile.Plain(data))}
		details.ConfigFiles = append(details.ConfigFiles, file)
	}
	var err error
	if r.dotEnv, err = r.readEnvFile(types.EnvFile{Path: filepath.Join(r.dir, ".env")}, nil); err != nil {
		return nil, err
	}
	if r.project, err = r.merge(details); err != nil {
		return nil, loop.Errorf("%s: %v", r.name, err)
	}
	return r, r.choose()
}

func (r *composeReader) merge(details types.ConfigDetails) (*types.Project, error) {
	// Without this, compose-go would print its warnings on the user's terminal.
	logrus.SetOutput(io.Discard)
	details.Environment = r.dotEnv
	configure := func(o *loader.Options) {
		o.SetProjectName("ralph", true)
		o.Interpolate.LookupValue = r.lookup
		o.SkipInclude, o.SkipResolveEnvironment, o.SkipResolveLabels = true, true, true
		o.ResourceLoaders = []loader.ResourceLoader{fence{r.options.Project, r.dir}}
	}
	model, err := loader.LoadModelWithContext(context.Background(), details, configure)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	if model["include"] != nil {
		return nil, loop.Problemf("include is not supported").Fix("list those files in dockerComposeFile")
	}
	options := loader.ToOptions(&details, []func(*loader.Options){configure})
	return loader.ModelToProject(model, options, details)
}

// choose keeps the services that are to run: the workspace's, those of runServices, and all that they depend on.
// Without runServices, it keeps every service that has no profile.
func (r *composeReader) choose() (err error) {
	known := slices.Sorted(maps.Keys(r.project.AllServices()))
	named := map[string][]string{"service": {r.config.Service}, "runServices": r.config.RunServices}
	for property, names := range named {
		for _, name := range names {
			if !slices.Contains(known, name) {
				return r.doc.errorAt(property, loop.Problemf("%s has no service %q", r.name, name).
					Fix("set %s to one of %s", property, strings.Join(known, ", ")))
			}
		}
	}
	names := slices.Clone(r.config.RunServices)
	if len(names) == 0 {
		names = r.project.ServiceNames()
	}
	names = append(names, r.config.Service)
	if r.project, err = r.project.WithServicesEnabled(names...); err == nil {
		r.project, err = r.project.WithSelectedServices(names)
	}
	return err
}

// lookup returns the value of a variable that a Compose file refers to. It takes the host's value if the host has one
// and reading it is allowed, and otherwise the value in .env. It asks for approval only if the host has set the
// variable.
func (r *composeReader) lookup(name string) (string, bool) {
	if _, isSet := r.vars.lookupEnv.find(name); isSet && r.vars.mayRead(name, r.name) {
		return r.vars.lookupEnv.find(name)
	}
	value, isSet := r.dotEnv[name]
	return value, isSet
}

// readEnvFile returns the variables in an env file. Their values may refer to the host's variables, to those in .env,
// and to those in the map `known`.
func (r *composeReader) readEnvFile(file types.EnvFile, known map[string]string) (map[string]string, error) {
	if _, err := os.Stat(file.Path); errors.Is(err, fs.ErrNotExist) && !bool(file.Required) {
		return map[string]string{}, nil
	}
	data, err := r.readVariables(file.Path, r.name)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	lookup := func(name string) (string, bool) {
		if value, isSet := r.lookup(name); isSet {
			return value, true
		}
		value, isSet := known[name]
		return value, isSet
	}
	// The parser's own error is dropped, because it would quote the file, which may hold secrets.
	if dotenv.ParseWithFormat(strings.NewReader(textfile.Plain(data)), "", env, lookup, file.Format) != nil {
		return nil, loop.Problemf("%s is not a file of variables", r.display(file.Path)).
			Fix("make each line read NAME=VALUE, close each quote, and name no format")
	}
	return env, nil
}

// environment returns a service's variables. They come from its env_file files and from its `environment` key, which
// overrides the files.
func (r *composeReader) environment(service types.ServiceConfig) (map[string]string, error) {
	own := service.Environment.Resolve(r.lookup).ToMapping()
	env := maps.Clone(own)
	for _, file := range service.EnvFiles {
		more, err := r.readEnvFile(file, env)
		if err != nil {
			return nil, err
		}
		maps.Copy(env, more)
	}
	maps.Copy(env, own)
	return env, nil
}

// fence keeps the Compose key `extends` from reading files outside the project. It is a compose-go resource loader that
// accepts every path outside the project, and then fails to load it.
type fence struct{ project, dir string }

func (f fence) Accept(name string) bool {
	resolved, err := filepath.EvalSymlinks(absolute(f.dir, name))
	if err != nil {
		return false
	}
	_, isInside := realpath.Below(f.project, resolved)
	_, err = readFile(resolved, maxDocument)
	return !isInside || err != nil
}

func (fence) Load(_ context.Context, name string) (string, error) {
	return "", fmt.Errorf("extends names %s, which is not a Compose file of the project", name)
}

func (fence) Dir(name string) string { return filepath.Dir(name) }
