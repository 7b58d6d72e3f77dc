package devcontainer

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// ProbeTimeout is how long a [Probe] of the user's shell environment may run. After that, the caller goes on without
// the probe's result.
const ProbeTimeout = 10 * time.Second

// Probe reads the environment that the user's shell sets up, which is where nvm
// and SDKMAN put their tools. Run Argv as the remote user, with no terminal.
type Probe struct {
	Argv   []string
	marker string
}

// probeScript finds the current user's login shell and runs it. The script's arguments are the flags and the command
// for that shell.
const probeScript = `uid=$(id -u)
shell=$( (getent passwd "$uid" || cat /etc/passwd) 2>/dev/null |
  while IFS=: read -r _ _ id _ _ _ shell; do [ "$id" = "$uid" ] && echo "$shell" && break; done)
case $shell in "" | */nologin | */false) shell=/bin/sh ;; esac
exec "$shell" "$@" </dev/null`

// Probe returns the probe that reads the environment of the user's shell. It reports false if userEnvProbe is "none".
func (c *Container) Probe() (Probe, bool) {
	flags := envProbe(c.EnvProbe).shellFlags()
	if flags == "" {
		return Probe{}, false
	}
	// A shell's start-up files may print greetings. So the command prints the environment between two random markers,
	// which those files cannot guess.
	marker := rand.Text()
	command := "printf " + marker + "; cat /proc/self/environ; printf " + marker
	return Probe{Argv: []string{"/bin/sh", "-c", probeScript, "-", flags, command}, marker: marker}, true
}

// Parse returns the environment in the probe's output, without the variables that describe the probe's own shell.
func (p Probe) Parse(stdout []byte) (map[string]string, error) {
	_, rest, _ := strings.Cut(string(stdout), p.marker)
	end := strings.LastIndex(rest, p.marker)
	if end < 0 {
		return nil, loop.Problemf(`the user's shell did not report its environment`).
			Fix(`fix its start-up files, or set "userEnvProbe" to "none"`)
	}
	env := envMap(strings.Split(rest[:end], "\x00"))
	for _, name := range []string{"PWD", "OLDPWD", "SHLVL", "_", "TERM"} {
		delete(env, name)
	}
	return env, nil
}

// ExecEnv returns the environment for a command in the container. It starts from `probed`, which holds the variables
// that a [Probe] has found, and applies remoteEnv on top of them. The host's variables are read on each call, so a
// renewed token takes effect without a rebuild.
func (c *Container) ExecEnv(
	probed map[string]string, containerEnv []string, lookupEnv func(string) (string, bool),
) []string {
	own := envMap(containerEnv)
	env := map[string]string{}
	maps.Copy(env, probed)
	if path := probed["PATH"]; path != "" && own["PATH"] != "" {
		env["PATH"] = mergePaths(path, own["PATH"])
	}
	inside := lookup(func(name string) (string, bool) {
		value, set := own[name]
		if name == "PATH" && probed[name] != "" {
			value, set = mergePaths(probed[name], value), true
		}
		return value, set
	})
	for name, value := range c.RemoteEnv {
		delete(env, name)
		if value == nil {
			continue
		}
		env[name] = substitute(*value, func(kind, reference string) (string, bool) {
			if isHostEnv(kind) {
				return lookup(lookupEnv).get(reference), true
			}
			return inside.get(reference), kind == "containerEnv"
		})
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// mergePaths merges two values of PATH. It starts from `probed`, the login shell's PATH, and adds each folder of the
// image's PATH that is missing there. An added folder goes right after the folders that preceded it in the image's
// PATH.
func mergePaths(probed, image string) string {
	merged, at := strings.Split(probed, ":"), 0
	for dir := range strings.SplitSeq(image, ":") {
		if i := slices.Index(merged, dir); i >= 0 {
			at = max(at, i+1)
		} else if dir != "" {
			merged, at = slices.Insert(merged, at, dir), at+1
		}
	}
	return strings.Join(merged, ":")
}

func envMap(list []string) map[string]string {
	env := map[string]string{}
	for _, entry := range list {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}
