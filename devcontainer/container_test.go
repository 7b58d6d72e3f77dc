package devcontainer

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func lines(requests Requests) (all []string) {
	for _, request := range requests {
		all = append(all, request.String())
	}
	return all
}

func shell(script string) []string { return []string{"/bin/sh", "-c", script} }

func TestMerge(t *testing.T) {
	options := project(t, tree{
		configPath: `{"image": "a", "features": {"./f": {}}, "containerEnv": {"B": "file", "N": 1}, "remoteUser": "me",
			"capAdd": ["SYS_PTRACE", "NET_RAW"], "init": false, "forwardPorts": [3000, "db:5432"],
			"overrideCommand": false,
			"mounts": ["type=tmpfs,dst=/shared,tmpfs-size=1m"],
			"onCreateCommand": {"z": ["argv", "a b"], "a": "script"}, "postStartCommand": "start",
			"postAttachCommand": ""}`,
		".devcontainer/f/install.sh": "",
		".devcontainer/f/" + featureManifest: `{"onCreateCommand": "feature", "entrypoint": "/feature-init",
			"remoteUser": "ignored",
			"mounts": [{"type": "volume", "source": "f-${devcontainerId}", "target": "/f"}]}`,
	})
	c := resolve(t, options,
		Image{Ref: "a", User: "image", Entrypoint: []string{"e"}, Cmd: []string{"c"}, Labels: map[string]string{
			metadataLabel: `[{"init": true, "capAdd": ["NET_RAW"], "containerEnv": {"A": "label", "B": "label"},
				"remoteUser": "other"},
			{"mounts": ["source=v,target=/shared"], "postStartCommand": ["in", "${containerWorkspaceFolder}"],
			"forwardPorts": [3000]}]`,
		}})
	const label, file = "the image's devcontainer.metadata label", configPath
	equal(t, "users", []string{c.User, c.RemoteUser}, []string{"image", "me"})
	equal(t, "env", c.Env, map[string]string{"A": "label", "B": "file", "N": "1"})
	equal(t, "run", c.Run, RunArgs{Init: true, CapAdd: []string{"NET_RAW", "SYS_PTRACE"}})
	equal(t, "forwarded", c.Ports, []Port{{"127.0.0.1", 3000, 3000, "tcp"}})
	equal(t, "its request", c.Ports[0].Request().Detail, "127.0.0.1:3000/tcp")
	equal(t, "cmd", c.Cmd, []string{"e", "c"})
	equal(t, "feature's entrypoint", strings.Contains(c.Entrypoint[2], "\n/feature-init\n"), true)
	equal(t, "mounts", c.Mounts, []Mount{
		{Type: MountVolume, Source: "f-" + load(t, options).vars.id, Target: "/f"},
		{Type: MountTmpfs, Target: "/shared", TmpfsBytes: 1 << 20},
	})
	equal(t, "steps", c.Steps, []Step{
		{OnCreate, "the Feature ./f", []Command{{Argv: shell("feature")}}},
		{OnCreate, file, []Command{{"a", shell("script")}, {"z", []string{"argv", "a b"}}}},
		{PostStart, label, []Command{{Argv: []string{"in", "/workspaces/app"}}}},
		{PostStart, file, []Command{{Argv: shell("start")}}},
	})

	stored, err := json.Marshal(c)
	must(t, err)
	var restored Container
	must(t, json.Unmarshal(stored, &restored))
	c.Layer, c.Requests = nil, nil
	equal(t, "stored", restored, *c)
}

func TestWorkspace(t *testing.T) {
	for properties, want := range map[string][]string{
		``: {"/workspaces/app", "/workspaces/app"},
		`"workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}/sub"`: {"/workspaces/app",
			"/workspaces/app/sub"},
		`"workspaceFolder": "/code/"`: {"/code",
			"/code"},
		`"workspaceMount": "source=${localWorkspaceFolder},target=/w,type=bind,consistency=delegated"`: {"/w", "/w"},
		`"workspaceMount": "src=${localWorkspaceFolder},dst=/w,type=bind", "workspaceFolder": "/w/x"`:  {"/w", "/w/x"},
	} {
		c := resolve(t, project(t, tree{configPath: `{"image": "a",` + properties + `}`}), Image{})
		equal(t, properties, []string{c.Workspace, c.Folder}, want)
		equal(t, "nothing to mount, ask or build", len(c.Mounts) == 0 && len(c.Requests) == 0 && c.Layer == nil, true)
	}
}

func TestRunArgs(t *testing.T) {
	options := project(t, tree{".env": byteOrderMark + "# c\r\nF=a b\r\n\r\nHOME\r\n", configPath: `{"image": "a",
		"appPort": [3000, "81:80", "53/udp"], "runArgs": [
		"--rm", "-it", "--name=x", "--init", "--read-only", "--cap-drop", "ALL", "-m", "2g", "--memory-swap=-1",
		"--cpus=1.5", "--shm-size=64m", "--pids-limit", "99", "--ulimit=nofile=10:20", "-h", "box", "-u", "1:2",
		"-eA=b=c", "-e", "UNSET", "--env-file", ".env", "-l", "team=x", "--group-add=audio", "--platform=linux/amd64",
		"--device=/dev/fuse:r", "-p", "[::]:8:9", "-p", "7",
		"-v", "./data:/data:ro,cached", "-v", "/anonymous", "--tmpfs", "/run:size=1k", "--mount",
		"\"dst=/a,b\",ro=false"]}`})
	c := resolve(t, options, Image{})
	equal(t, "run", c.Run, RunArgs{
		Init: true, ReadOnly: true, CapDrop: []string{"ALL"}, Memory: 2 << 30, MemorySwap: -1, NanoCPUs: 1.5e9,
		ShmSize:   64 << 20,
		PidsLimit: 99, Ulimits: []Ulimit{{"nofile", 10, 20}}, Hostname: "box", Labels: map[string]string{"team": "x"},
		GroupAdd: []string{"audio"}, Platform: "linux/amd64", Devices: []Device{{"/dev/fuse", "/dev/fuse", "r"}},
	})
	equal(t, "users", []string{c.User, c.RemoteUser}, []string{"1:2", "1:2"})
	equal(t, "env", c.Env, map[string]string{"A": "b=c", "F": "a b", "HOME": "/home/someone"})
	equal(t, "ports", c.Ports, []Port{
		{"::", 8, 9, "tcp"}, {"127.0.0.1", 0, 7, "tcp"}, {"127.0.0.1", 3000, 3000, "tcp"}, {"127.0.0.1", 81, 80, "tcp"},
		{"127.0.0.1", 53, 53, "udp"},
	})
	equal(t, "mounts", c.Mounts, []Mount{
		{Type: MountBind, Source: filepath.Join(options.Project, "data"), Target: "/data", ReadOnly: true},
		{Type: MountVolume, Target: "/anonymous"},
		{Type: MountTmpfs, Target: "/run", TmpfsBytes: 1024},
		{Type: MountVolume, Target: "/a,b"},
	})
}

func TestRequests(t *testing.T) {
	const build = `"build": {"dockerfile": "Dockerfile",`
	for properties, want := range map[string][]string{
		`"runArgs": ["--network=none", "--security-opt=no-new-privileges", "-v", "x-${devcontainerId}:/x"]`: nil,

		`"initializeCommand": "echo\u001b hi"`:            {`run on the host echo\x1b hi`},
		`"initializeCommand": ["rm", "a b"]`:              {`run on the host ["rm" "a b"]`},
		`"privileged": true, "runArgs": ["--privileged"]`: {"run privileged"},
		`"runArgs": ["--cap-add=SYS_ADMIN", "--net", "host"]`: {"add the capability SYS_ADMIN",
			"reach the host's network with --network=host"},
		`"runArgs": ["--pid=host", "--ipc=host", "--sysctl=a=1"]`: {"loosen isolation with --ipc=host",
			"loosen isolation with --pid=host", "loosen isolation with --sysctl=a=1"},
		`"runArgs": ["--dns=192.0.2.1", "--add-host=h:host-gateway"]`: {"reach the host's network with " +
			"--add-host=h:host-gateway", "reach the host's network with --dns=192.0.2.1"},
		`"runArgs": ["--gpus=all", "--device=/dev/kvm"]`: {"use the host's device --gpus=all",
			"use the host's device /dev/kvm:rwm"},
		`"runArgs": ["-e", "TOKEN", "--env-file=.env"]`: {"read the host's path $PARENT/app/.env",
			"read the host's variable TOKEN"},
		`"securityOpt": ["seccomp=unconfined"]`: {"loosen isolation with seccomp=unconfined"},
		`"remoteEnv": {"A": "${env:TOKEN}"}`:    {"read the host's variable TOKEN"},
		`"mounts": ["src=db,dst=/db"]`:          {"mount the shared volume db at /db, writable"},
		`"mounts": ["type=bind,src=${env:HOME}/.ssh,dst=/s,ro"]`: {"mount the host's path ${localEnv:HOME}/.ssh " +
			"at /s, read-only", "read the host's variable HOME"},
		`"mounts": ["type=bind,src=out,dst=/o"]`: {"mount the host's path $PARENT/outside at " +
			"/o, writable"},
		`"workspaceMount": "type=bind,src=..,dst=/workspaces"`: {"mount the host's path $PARENT at " +
			"/workspaces, writable"},
		`"features": {"../out": {}}`: {"read the host's path $PARENT/outside"},
		`"features": {"localhost:1/a/b": {}, "r.example/a/b": {}}`: {"reach the host's network with Features from " +
			"localhost:1"},
		`"build": {"dockerfile": "../out/Dockerfile"}`: {"read the host's path " +
			"$PARENT/outside/Dockerfile"},
		build + `"context": ".."}`:     nil,
		build + `"context": "../.."}`:  {"read the host's path $PARENT"},
		build + `"context": "../out"}`: {"read the host's path $PARENT/outside"},
		build + `"options": ["--network=host", "--build-arg=TOKEN"]}`: {"reach the host's network with a build with " +
			"--network=host", "read the host's variable TOKEN"},
	} {
		options := project(t, tree{
			configPath: `{"image": "a",` + properties + `}`, ".devcontainer/Dockerfile": "FROM a", ".env": "A=1",
			"out":                   "-> ../outside",
			"../outside/Dockerfile": "FROM b", "../outside/install.sh": "", "../outside/" + featureManifest: "{}",
		})
		options.Private = func(name string) bool { return name == ".env" }
		var got []string
		for _, line := range lines(load(t, options).Requests) {
			got = append(got, strings.NewReplacer(filepath.Dir(options.Project), "$PARENT", " ("+configPath+")",
				"").Replace(line))
		}
		equal(t, properties, got, want)
	}
}

func TestRequestsAreJudgedAfterMerging(t *testing.T) {
	options := project(t, tree{
		configPath: `{"image": "a", "features": {"./f": {}}}`, ".devcontainer/f/install.sh": "",
		".devcontainer/f/" + featureManifest: `{"privileged": true}`,
	})
	c := resolve(t, options,
		Image{Labels: map[string]string{metadataLabel: `{"remoteEnv": {"A": "${localEnv:TOKEN}"},
			"initializeCommand": "never"}`}})
	equal(t, "requests", lines(c.Requests), []string{
		"read the host's variable TOKEN (the image's devcontainer.metadata label)", "run privileged (the Feature ./f)",
	})
}

func TestApprovalCoversTheScriptThatRunsOnTheHost(t *testing.T) {
	options := project(t,
		tree{configPath: `{"image": "a", "initializeCommand": "sh ${localWorkspaceFolder}/init.sh; true"}`,
			"init.sh": "true"})
	approved := load(t, options).Requests[0].Hash()
	tree{"other.sh": "x"}.write(t, options.Project)
	equal(t, "approved after another file changed", load(t, options).Requests[0].Hash() == approved, true)
	tree{"init.sh": "false"}.write(t, options.Project)
	equal(t, "approved after the script changed", load(t, options).Requests[0].Hash() == approved, false)
}

func TestExecEnv(t *testing.T) {
	options := project(t, tree{configPath: `{"image": "a",
		"remoteEnv": {"PATH": "${containerEnv:PATH}:${containerWorkspaceFolder}/bin",
		"GONE": null, "T": "${localEnv:TOKEN}", "D": "${containerEnv:UNSET:d}${containerEnv:OWN}", "OVER": "file"}}`})
	c := resolve(t, options, Image{})
	stored, err := json.Marshal(c)
	must(t, err)
	equal(t, "the token is stored", strings.Contains(string(stored), "s3cr3t"), false)
	probed := map[string]string{"PATH": "/nvm:/usr/bin:/bin", "GONE": "1", "OVER": "probe", "KEPT": "1"}
	equal(t, "env", c.ExecEnv(probed, []string{"PATH=/go/bin:/usr/bin:/extra:/bin", "OWN=o"}, options.LookupEnv),
		[]string{
			"D=do", "KEPT=1", "OVER=file", "PATH=/go/bin:/nvm:/usr/bin:/extra:/bin:/workspaces/app/bin",
			"T=" + hostEnv["TOKEN"],
		})
}

func TestProbe(t *testing.T) {
	_, wanted := (&Container{EnvProbe: "none"}).Probe()
	equal(t, "none probes", wanted, false)
	probe, _ := (&Container{}).Probe()
	equal(t, "default flags", slices.Contains(probe.Argv, "-lic"), true)
	env, err := probe.Parse([]byte("Welcome!\nX=no\n" + probe.marker + "A=1\n2\x00PWD=/\x00B=x=y\x00" + probe.marker +
		"bye"))
	must(t, err)
	equal(t, "env", env, map[string]string{"A": "1\n2", "B": "x=y"})
	_, err = probe.Parse([]byte(probe.marker + "A=1"))
	wantError(t, err, "userEnvProbe")
}

func TestEntrypointRunsFeaturesThenTheCommand(t *testing.T) {
	argv := append(entrypoint([]source{{metadata: metadata{hostAccess: hostAccess{Entrypoint: "echo feature"}}}}),
		"echo", "a  b")
	out, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).Output()
	must(t, err)
	equal(t, "output", string(out), "feature\na  b\n")
}
