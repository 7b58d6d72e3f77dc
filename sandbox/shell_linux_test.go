package sandbox

import (
	"io"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/store/storetest"
)

const plainImage = `{"image": "base", "workspaceFolder": "/code"}`

func TestAShellHasNoNetworkAndCannotWriteWhatTheHostRuns(t *testing.T) {
	u := newEngineUser(t, `{"image": "base", "workspaceFolder": "/code", "runArgs": ["--memory=64g"]}`, "")
	code, err := u.try("exit", "7")
	storetest.Must(t, err)
	storetest.Equal(t, "the exit code", code, 7)

	shell := u.container("")
	storetest.Equal(t, "the network", shell.HostConfig.NetworkMode, "none")
	storetest.Equal(t, "the memory", shell.HostConfig.Memory, 12<<30)
	storetest.Equal(t, "the most processes", *shell.HostConfig.PidsLimit, defaultPIDs)
	storetest.Equal(t, "the source of the workspace", shell.mountAt("/code").Source, u.Dir)
	for _, name := range []string{".git/config", ".git/hooks", ".devcontainer.json"} {
		storetest.Equal(t, name+" is read-only", shell.mountAt("/code/"+name).ReadOnly, true)
	}
	storetest.Says(t, u.engine.guest.find("exit 7")[0].Env, "HTTPS_PROXY=http://127.0.0.1:3128")
}

func TestLifecycleCommandsRunOnlyWhenTheyAreDue(t *testing.T) {
	u := newEngineUser(t, `{"image": "base", "containerEnv": {"WORD": "first"}, "postCreateCommand": "after-create",
		"postStartCommand": "after-start", "postAttachCommand": "after-attach"}`, "")
	expect := func(when string, creations, starts, attachments int) {
		t.Helper()
		u.run("true")
		find := u.engine.guest.find
		got := []int{len(find("after-create")), len(find("after-start")), len(find("after-attach"))}
		storetest.Equal(t, "the runs "+when, got, []int{creations, starts, attachments})
	}
	expect("in a new container", 1, 1, 1)
	expect("in a warm container", 1, 1, 2)

	first := u.container("")
	u.engine.change(func() { u.engine.containers[first.name].state.Running = false })
	expect("after a stop", 1, 2, 3)

	u.Sh("sed -i s/first/second/ .devcontainer.json")
	expect("after a change of settings", 2, 3, 4)
	storetest.Says(t, u.container("").Env, "WORD=second")

	u.options.Rebuild = true
	expect("after a rebuild", 3, 4, 5)
	storetest.Equal(t, "the pulls", u.engine.images.past().pulled, []string{"base:latest", "base:latest"})
}

func TestAFailedStartNamesItsCauseAndLeavesNoContainer(t *testing.T) {
	for name, c := range map[string]struct{ devcontainer, mount, want string }{
		"no image":    {devcontainer: `{"image": "missing"}`, want: "pull missing: manifest unknown; check the name"},
		"a bad build": {devcontainer: `{"build": {"dockerfile": "Dockerfile"}}`, want: "exit code: 1; fix that step"},
		"a bad mount": {devcontainer: plainImage, mount: "/one:two", want: `"/one:two" is not a mount`},
		"a bad command": {
			devcontainer: `{"image": "base", "onCreateCommand": "exit 3"}`, want: "failed with exit code 3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newEngineUser(t, c.devcontainer, writing("Dockerfile", "FROM base\nRUN false"))
			u.options.Settings.Sandbox.Mounts = strings.Fields(c.mount)
			_, err := u.try("true")
			storetest.Says(t, err, c.want)
			storetest.Equal(t, "the container", u.container("").id, "")
		})
	}
}

func TestAStrangersContainerIsLeftAlone(t *testing.T) {
	u := newEngineUser(t, plainImage, "")
	u.engine.addStranger(u.open().name)

	_, err := u.try("true")
	storetest.Says(t, err, "a container that is not ralph's has the name")
	_, err = u.open().Inventory().Clean(t.Context(), true)
	storetest.Must(t, err)
	storetest.Equal(t, "the container", u.container("").id, "theirs")
}

func TestWhatReachesTheHostNeedsApprovalAgainWhenItChanges(t *testing.T) {
	u := newEngineUser(t, `{"image": "base", "initializeCommand": "touch ran", "privileged": true}`, "")
	_, err := u.try("true")
	storetest.Says(t, err, "touch ran", "--approve")
	storetest.Says(t, u.open().AskApproval(t.Context()), "touch ran")
	storetest.Equal(t, "the command has run", u.has("ran"), false)

	u.options.Approve = func([]string) bool { return true }
	u.run("true")
	storetest.Equal(t, "the command has run", u.has("ran"), true)
	storetest.Equal(t, "the container is privileged", u.container("").HostConfig.Privileged, true)

	u.options.Approve = nil
	u.run("true")
	u.Sh("sed -i s/ran/other/ .devcontainer.json")
	_, err = u.try("true")
	storetest.Says(t, err, "touch other")
}

func TestAFileThatTheHostWouldRunIsTakenBackWhenTheShellEnds(t *testing.T) {
	u := newEngineUser(t, plainImage, "")
	u.engine.guest.during(func() { u.Sh("echo {} >.mcp.json; echo work >work.txt") })
	u.run("true")
	storetest.Says(t, u.heard(), ".mcp.json changed while the sandbox was open")
	storetest.Equal(t, "the file is there", u.has(".mcp.json"), false)
	storetest.Equal(t, "the saved copy, and the work", u.Sh("cat .mcp.json.disarmed-* work.txt"), "{}\nwork")
}

func TestAnApprovedPortIsForwardedWhileTheShellIsOpen(t *testing.T) {
	u := newEngineUser(t, `{"image": "base", "runArgs": ["-p", "127.0.0.1::8080"]}`, "")
	u.options.Approve = func([]string) bool { return true }
	var address string
	var echo []byte
	u.engine.guest.during(func() {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(u.heard())
		if conn, err := net.Dial("tcp", address); err == nil {
			_, _ = io.WriteString(conn, "hello")
			_ = conn.(*net.TCPConn).CloseWrite()
			echo, _ = io.ReadAll(conn)
			_ = conn.Close()
		}
	})
	u.run("true")
	u.engine.guest.during(nil)
	storetest.Equal(t, "the answer from "+address, string(echo), "hello")
}

func TestATerminalIsRestoredAfterALoginShell(t *testing.T) {
	u := newEngineUser(t, plainImage, writing("sub/file", ""))
	isRestored := false
	terminal := func() (Terminal, error) {
		return Terminal{Size: Size{Rows: 24, Cols: 80}, Restore: func() { isRestored = true }}, nil
	}
	_, err := u.open().Shell().Run(t.Context(), Command{Dir: filepath.Join(u.Dir, "sub"), Terminal: terminal})
	storetest.Must(t, err)
	shell := u.engine.guest.find(loginShell)[0]
	storetest.Equal(t, "the folder", shell.Dir, "/code/sub")
	storetest.Equal(t, "the size", *shell.Terminal, Size{Rows: 24, Cols: 80})
	storetest.Equal(t, "the terminal is restored", isRestored, true)
}

func TestOnlyWhatIsSharedEntersTheContainerAndNeverAnAPIKey(t *testing.T) {
	const key = "sk-ant-EXAMPLE-0123456789abcdef0123456789"
	u := newEngineUser(t, plainImage, "")
	u.Sh("cd " + u.Env["HOME"] + "; mkdir .ssh; " + writing(".claude/CLAUDE.md", "Be brief. "+key) +
		writing(".claude/projects/talk", "another project"))
	u.Env["ANTHROPIC_API_KEY"], u.Env["GH_TOKEN"], u.Env["SSH_AUTH_SOCK"] = key, "the-gh-token", u.Dir
	u.options.Settings.Contract.Agents = []loop.Agent{{Backend: "claude"}}
	guest := &u.engine.guest

	u.run("true")
	storetest.Equal(t, "the agent has a placeholder", guest.hasSeen("ANTHROPIC_API_KEY="), true)
	shared := []string{"the-gh-token", "SSH_AUTH_SOCK=", "DOCKER_HOST=", "Be brief."}
	storetest.Equal(t, "something is shared by default", slices.ContainsFunc(shared, guest.hasSeen), false)

	u.options.Settings.Sandbox.Share = []string{shareGH, shareSSH, shareSSHAgent, shareDocker, shareAgentHome}
	u.run("true")
	for _, text := range shared {
		storetest.Equal(t, text+" is shared", guest.hasSeen(text), true)
	}
	storetest.Equal(t, "~/.ssh is read-only", u.container("").mountAt(insideSSH).ReadOnly, true)
	storetest.Equal(t, "a transcript has entered", guest.hasSeen("another project"), false)
	storetest.Equal(t, "the key has entered", guest.hasSeen(key), false)
}

func TestALoginInTheSandboxIsKeptForLaterContainers(t *testing.T) {
	const login = `{"claudeAiOauth": {"accessToken": "token", "refreshToken": "again"}}`
	u := newEngineUser(t, plainImage, "")
	storetest.Says(t, u.open().Shell().Login(t.Context(), Command{}), "no agent CLI")

	u.options.Settings.Contract.Agents = []loop.Agent{{Backend: "claude"}}
	storetest.Says(t, u.open().Shell().Login(t.Context(), Command{}), "stored no login")

	guest := &u.engine.guest
	guest.during(func() { guest.files[".claude/.credentials.json"] = login })
	storetest.Must(t, u.open().Shell().Login(t.Context(), Command{}))
	storetest.Equal(t, "the stored login", guest.file(loginDir+"/claude/login"), login)
	storetest.Says(t, u.container("").mountAt(loginDir+"/claude").Source, "-login-claude")
}

func TestCleanRemovesWhatRalphMadeOnceNoShellIsOpen(t *testing.T) {
	u := newEngineUser(t, `{"image": "base", "mounts": ["type=volume,source=users-data,target=/data"]}`, "")
	u.options.Approve = func([]string) bool { return true }
	s := u.open()
	var whileOpen error
	u.engine.guest.during(func() { _, whileOpen = s.Inventory().Clean(t.Context(), false) })
	u.run("true")
	u.engine.guest.during(nil)
	storetest.Says(t, whileOpen, "the sandbox is in use")

	list, err := s.Inventory().List(t.Context(), false)
	storetest.Must(t, err)
	storetest.Says(t, list, u.Dir+" shell true")
	removed, err := s.Inventory().Clean(t.Context(), false)
	storetest.Must(t, err)
	storetest.Says(t, removed, "container "+s.name, "volume "+s.name+"-history", "image "+s.name)
	storetest.Equal(t, "what is left", u.engine.leftovers(), []string{"users-data"})
	storetest.Equal(t, "the images", u.engine.images.tags(), []string{"base:latest"})
}
