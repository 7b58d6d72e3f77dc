package devcontainer

import (
	"slices"
	"testing"
)

func TestWhatCannotHurtAsksNothing(t *testing.T) {
	options := project(
		t,
		tree{".env": "A=1", configPath: `{"image": "a", "capAdd": ["SYS_PTRACE"], "workspaceMount": "",
		"containerEnv": {"TZ": "${localEnv:TZ:UTC}"}, "remoteEnv": {"L": "${localEnv:LANG} ${localEnv:LC_ALL}"},
		"runArgs": ["--env-file=.env", "-v", "${localWorkspaceFolder}:/workspaces/app:Z"]}`},
	)
	equal(t, "requests", lines(resolve(t, options, Image{}).Requests), nil)

	options = project(t, tree{configPath: `{"image": "a", "remoteEnv": {"A": "${localEnv:LC_TOKEN}"}}`})
	equal(t, "a variable that only looks like the locale's", len(load(t, options).Requests), 1)
}

func TestContainerDoesWithoutWhatIsRefused(t *testing.T) {
	options := project(t, tree{".env": "FROM_FILE=1", configPath: `{"image": "a",
		"mounts": ["type=bind,src=${localEnv:HOME}/.vscode,dst=/settings", "src=cache,dst=/cache",
		"type=bind,src=/kept,dst=/kept"],
		"containerEnv": {"A": "${localEnv:TOKEN:usual}"}, "remoteEnv": {"B": "${localEnv:TOKEN}",
		"C": "${localEnv:TOKEN:usual}"},
		"runArgs": ["--security-opt=seccomp=unconfined", "--network=host", "--add-host=h:host-gateway",
		"--env-file=.env", "-e", "TOKEN"]}`})
	options.Private = func(string) bool { return true }
	options.Granted = func(request Request) bool { return request.Detail == "/kept at /kept, writable" }
	c := resolve(
		t,
		options,
		Image{Labels: map[string]string{metadataLabel: `{"remoteEnv": {"D": "${localEnv:TOKEN}"}}`}},
	)
	equal(t, "required", lines(c.Requests.Required()), nil)
	equal(
		t,
		"mounts",
		c.Mounts,
		[]Mount{{Type: MountVolume, Target: "/cache"}, {Type: MountBind, Source: "/kept", Target: "/kept"}},
	)
	equal(t, "env", c.Env, map[string]string{"A": "usual"})
	equal(t, "remote env", c.ExecEnv(nil, nil, options.LookupEnv), []string{"C=usual"})
	equal(t, "settings", slices.Concat(c.Run.SecurityOpt, c.Run.ExtraHosts, []string{c.Run.Network}), []string{""})
}

func TestHostCommandNeverLosesAVariable(t *testing.T) {
	options := project(t, tree{configPath: `{"image": "a", "initializeCommand": "rm -r ${localEnv:HOME}/tmp",
		"containerEnv": {"A": "${localEnv:HOME}"}}`})
	options.Granted = func(Request) bool { return false }
	definition := load(t, options)
	equal(t, "command", definition.Initialize[0].Argv, shell("rm -r /home/someone/tmp"))
	equal(t, "required", len(definition.Requests.Required()), 2)
}
