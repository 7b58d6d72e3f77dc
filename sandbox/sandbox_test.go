package sandbox

import (
	"archive/tar"
	"bytes"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tidwall/gjson"

	"ralph/devcontainer"
	"ralph/loop/config"
	"ralph/sandbox/engine"
)

const hostLogin = `{"a.b": {"access": "old", "expires": 1, "key": "mine"}}`

func TestOnlyTokensAreWrittenBack(t *testing.T) {
	const renewed = `{"a.b": {"access": "new", "expires": 2, "key": "mine"}}`
	for inside, want := range map[string]string{
		`{"a.b":{"access":"new","expires":2,"key":"!run"},"hooks":{"access":"x"}}`: renewed,
		`{"a.b":{"access":"!run","expires":"2"}}`:                                  hostLogin,
		`{"a.b":{"access":"$HOME"}}`:                                               hostLogin,
		`{"a.b":{"access":{"command":"x"}}}`:                                       hostLogin,
		`{"a.b":{"access":""}}`:                                                    hostLogin,
		`{"a.b":{"access":"torn`:                                                   hostLogin,
		``:                                                                         hostLogin,
	} {
		if got := withTokens([]byte(hostLogin), []byte(inside), []string{"access", "expires"}); string(got) != want {
			t.Errorf("%s gave %s", inside, got)
		}
	}
}

func FuzzWithTokens(f *testing.F) {
	f.Add([]byte(`{"a.b":{"access":"new"}}`))
	f.Fuzz(func(t *testing.T, inside []byte) {
		got := withTokens([]byte(hostLogin), inside, []string{"access"})
		if !gjson.ValidBytes(got) || !bytes.HasSuffix(got, []byte(`, "expires": 1, "key": "mine"}}`)) ||
			!isToken(gjson.GetBytes(got, `a\.b.access`)) {
			t.Errorf("got %s", got)
		}
	})
}

func TestAProjectCanOnlyLowerTheLimits(t *testing.T) {
	b := &container{sandbox: &Sandbox{settings: config.Sandbox{CPUs: 64, PIDs: 100}}}
	run := devcontainer.RunArgs{Memory: 1 << 30, MemorySwap: -1, PidsLimit: -1}
	b.limit(&run, engine.Info{Limits: true, CPUs: 8, Memory: 16 << 30})
	if run.Memory != 1<<30 || run.MemorySwap != 0 || run.PidsLimit != 100 || run.NanoCPUs != 8e9 {
		t.Errorf("got %+v", run)
	}
}

func TestAnAgentsHomeIsCopiedWithoutTranscripts(t *testing.T) {
	home := fstest.MapFS{"settings.json": {}, "skills/projects/a.md": {}, "projects/other/talk.jsonl": {},
		"auth.json": {}}
	var archive bytes.Buffer
	if err := pack(&archive, home, filesIn(home, []string{"projects", "auth.json"})); err != nil {
		t.Fatal(err)
	}
	var names []string
	for reader := tar.NewReader(&archive); ; {
		header, err := reader.Next()
		if err != nil {
			break
		}
		names = append(names, header.Name)
	}
	if !slices.Equal(names, []string{"settings.json", "skills/projects/a.md"}) {
		t.Errorf("copied %q", names)
	}
}

func TestSlugMakesAValidName(t *testing.T) {
	for text, want := range map[string]string{"My App_2": "my-app-2", "日本語": "project", "-a--": "a"} {
		if got := slug(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestALoopsContainerSharesNoVolumeAndNothingOfItsWorkspace(t *testing.T) {
	mount := func(kind devcontainer.MountType, source, target string) devcontainer.Mount {
		return devcontainer.Mount{Type: kind, Source: source, Target: target}
	}
	data := mount(devcontainer.MountBind, "/data", "/data")
	got := unshared(devcontainer.Container{Workspace: "/workspaces/p", Mounts: []devcontainer.Mount{
		data,
		mount(devcontainer.MountBind, "/src", "/workspaces/"),
		mount(devcontainer.MountBind, "/src/p/.env", "/workspaces/p/.env"),
		mount(devcontainer.MountVolume, "cache", "/home/dev/.m2"),
		mount(devcontainer.MountVolume, "images", "/var/lib/docker"),
	}})
	if want := []devcontainer.Mount{data, mount(devcontainer.MountVolume, "", "/var/lib/docker")}; !slices.Equal(got,
		want) {
		t.Errorf("the mounts are %+v, want %+v", got, want)
	}
}
