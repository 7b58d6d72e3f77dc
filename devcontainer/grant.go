package devcontainer

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/realpath"
)

// refuses reports whether a request is optional and the user has not granted it. The container must then run without
// what the request asks for.
func (v *variables) refuses(request Request) bool {
	return request.Optional && v.granted != nil && !v.granted(request.fit(v.hider()))
}

// mayRead reports whether the container may have one of the host's variables. It records an optional request for the
// variable, unless that is TZ or a locale variable, which need no approval.
func (v *variables) mayRead(name, origin string) bool {
	if name == "TZ" || isOfLocale(name) {
		return true
	}
	request := Request{Kind: requestEnv, Detail: name, Origin: origin, Optional: true}
	v.requests = append(v.requests, request)
	return !v.refuses(request)
}

// isOfLocale reports whether name is one of the standard locale variables, such as LANG or LC_TIME. It does not accept
// every name that begins with LC_, because people use such names to pass other data over SSH.
func isOfLocale(name string) bool {
	const names = `LANG LANGUAGE LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES
		LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME`
	return slices.Contains(strings.Fields(names), name)
}

// keepGranted removes the optional access to the host that the user has not granted, from both the container and its
// services. That covers mounts, security and network settings, and the host's environment variables in remoteEnv.
func (c *Container) keepGranted(v *variables) {
	c.Mounts, c.Run = v.grantedMounts(c.Mounts), v.grantedRun(c.Run)
	for i := range c.Services {
		service := &c.Services[i]
		service.Mounts, service.Run = v.grantedMounts(service.Mounts), v.grantedRun(service.Run)
	}
	for name, value := range c.RemoteEnv {
		if value == nil {
			continue
		}
		if granted, ok := v.grantedRemote(*value); ok {
			c.RemoteEnv[name] = &granted
		} else {
			delete(c.RemoteEnv, name)
		}
	}
}

// grantedMounts returns the mounts without the bind mounts that the user has not granted. A shared volume that is not
// granted becomes an anonymous volume.
func (v *variables) grantedMounts(mounts []Mount) (kept []Mount) {
	for _, mount := range mounts {
		if request, asks := mount.request("", v.id); asks && v.refuses(request) {
			mount.Source = ""
			if mount.Type == MountBind {
				continue
			}
		}
		kept = append(kept, mount)
	}
	return kept
}

// grantedRun returns a copy of `run` without the security and network settings that the user has not granted.
func (v *variables) grantedRun(run RunArgs) RunArgs {
	without := func(values []string, ask func(value string) Request) []string {
		return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return v.refuses(ask(value)) })
	}
	run.SecurityOpt = without(run.SecurityOpt, securityRequest)
	run.ExtraHosts = without(run.ExtraHosts, func(host string) Request { return networkRequest("--add-host", host) })
	run.DNS = without(run.DNS, func(server string) Request { return networkRequest("--dns", server) })
	if run.Network != "none" && v.refuses(networkRequest("--network", run.Network)) {
		run.Network = ""
	}
	return run
}

// grantedRemote rewrites one value of remoteEnv so that it uses only the host's environment variables that the user has
// granted. Any other ${localEnv:NAME:DEFAULT} becomes DEFAULT. It reports false if a refused variable has no default,
// because the value would then be wrong.
func (v *variables) grantedRemote(text string) (granted string, ok bool) {
	ok = true
	granted = substitute(text, func(kind, reference string) (string, bool) {
		name, fallback, hasDefault := strings.Cut(reference, ":")
		isRefused := isHostEnv(kind) && !v.mayRead(name, "")
		ok = ok && (!isRefused || hasDefault)
		return fallback, isRefused
	})
	return granted, ok
}

// readVariables returns the content of an env file. A file that git ignores, or that is outside the project, may hold
// secrets. So reading it needs approval, and without approval the content is empty. A missing file is no error if
// initializeCommand may be about to write it.
func (d *Definition) readVariables(name, origin string) ([]byte, error) {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	if d.isPrivate(name) {
		request := Request{Kind: requestRead, Detail: name, Origin: origin, Optional: true}
		d.asked = append(d.asked, request)
		if d.vars.refuses(request) {
			return nil, nil
		}
	}
	data, err := readFile(name, maxDocument)
	if errors.Is(err, fs.ErrNotExist) && len(d.config.Initialize) > 0 {
		return nil, nil
	}
	return data, err
}

// isPrivate reports whether a path of the host is outside the project, or is ignored by git.
func (d *Definition) isPrivate(name string) bool {
	rel, isInside := realpath.Below(d.options.Project, name)
	return !isInside || rel != "." && d.options.Private != nil && d.options.Private(rel)
}
