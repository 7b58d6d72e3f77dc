package sandbox

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop/config"
	"ralph/loop/store/storetest"
)

const composeProject = `{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/code"}`

// composeFiles writes a workspace that needs a database, and a service that fails and is not needed.
func composeFiles() string {
	return writing("init/schema.sql", "one") + writing("compose.yaml", `
services:
  app: {image: base, command: serve, volumes: [".:/code", "cache:/cache"], depends_on: [db]}
  db:
    build: {dockerfile_inline: FROM base}
    expose: [5432]
    healthcheck: {test: [CMD, "true"]}
    volumes: ["./init:/init", "data:/data"]
  broken: {image: other, command: exit 3, expose: [1]}
volumes: {data: {}, cache: {}}`)
}

func TestAShellsServicesShareItsNetworkAndFollowItsFiles(t *testing.T) {
	u := newEngineUser(t, composeProject, composeFiles())
	u.run("true")
	shell, db := u.container(""), u.container(".db")
	storetest.Equal(t, "the database's network", string(db.HostConfig.NetworkMode), "container:"+shell.id)
	storetest.Says(t, shell.HostConfig.ExtraHosts, "db:127.0.0.1")
	storetest.Equal(t, "the database's copy", db.files["/init/schema.sql"], "one\n")
	storetest.Says(t, u.heard(), `goes on without it: it exited with code 3, saying "no luck"`)

	u.run("true")
	storetest.Equal(t, "the starts of a database that was up", u.container(".db").starts, 1)

	u.Sh("echo two >init/schema.sql")
	u.run("true")
	storetest.Equal(t, "the database's copy", u.container(".db").files["/init/schema.sql"], "two\n")

	u.Sh(`sed -i 's/\[db\]/[broken]/' compose.yaml`)
	_, err := u.try("true")
	storetest.Says(t, err, "the service broken did not come up")
}

// prepareLoop builds the images of the project's loops, and returns their driver.
func (u *engineUser) prepareLoop() (*Sandbox, Prepared) {
	u.t.Helper()
	s := u.open()
	prepared, err := s.driver.Prepare(u.t.Context())
	storetest.Must(u.t, err)
	return s, prepared
}

func TestALoopsContainerSharesNothingWithTheHost(t *testing.T) {
	u := newEngineUser(t, `{"build": {"dockerfile": "Dockerfile"}, "runArgs": ["--network=host"],
		"mounts": ["type=volume,source=modules,target=/modules", "type=bind,source=/etc,target=/host"]}`,
		writing("Dockerfile", "FROM base\nCOPY . /app")+writing(".gitignore", "private")+writing("private", ""))
	s, _ := u.prepareLoop()
	_, err := s.driver.Up(t.Context(), Spec{Name: s.name + "-worker"})
	storetest.Must(t, err)

	worker := u.container("-worker")
	storetest.Equal(t, "the network", worker.HostConfig.NetworkMode, "none")
	storetest.Equal(t, "the number of mounts", len(worker.HostConfig.Mounts), 0)
	storetest.Says(t, u.heard(), "A loop runs without what the devcontainer asks", "/etc")
	sent := u.engine.images.past().contexts[0]
	_, hasTracked := sent[".gitignore"]
	_, hasIgnored := sent["private"]
	storetest.Equal(t, "the build has a tracked file", hasTracked, true)
	storetest.Equal(t, "the build has an ignored file", hasIgnored, false)
}

func TestALoopsImageIsBuiltOnceWithTheUsersLogin(t *testing.T) {
	u := newEngineUser(t, plainImage, "")
	u.Sh("cd " + u.Env["HOME"] + "; " +
		writing(".docker/config.json", `{"auths": {"registry.test": {"username": "me", "password": "EXAMPLE"}}}`))
	_, first := u.prepareLoop()
	storetest.Says(t, u.engine.images.past().login, "me", "EXAMPLE")
	_, second := u.prepareLoop()
	storetest.Equal(t, "the image", second.Key, first.Key)

	u.Sh("sed -i s/base/newer/ .devcontainer.json")
	s, third := u.prepareLoop()
	own := slices.DeleteFunc(u.engine.images.tags(), func(tag string) bool { return !s.images().isOwn(tag) })
	if third.Key == first.Key || len(own) != 1 {
		t.Errorf("the image %s was not replaced: the project has %v", first.Key, own)
	}
}

func TestEachWorkerGetsADatabaseOfItsOwnFromTheSnapshot(t *testing.T) {
	u := newEngineUser(t, composeProject, composeFiles())
	s, prepared := u.prepareLoop()
	up := func(suffix, snapshot string) Instance {
		t.Helper()
		spec := Spec{Name: s.name + suffix, Sidecars: prepared.Sidecars, Snapshot: snapshot, SidecarSnapshot: snapshot}
		instance, err := s.driver.Up(t.Context(), spec)
		storetest.Must(t, err)
		_, err = instance.Sidecars.Start(t.Context(), "db", Copies{})
		storetest.Must(t, err)
		return instance
	}
	first := up("-setup", "")
	u.engine.change(func() { u.engine.containers[s.name+"-setup.db"].files["/data/rows"] = "migrated" })
	storetest.Must(t, first.Sidecars.Save(t.Context(), "ready"))
	storetest.Must(t, s.driver.Save(t.Context(), s.name+"-setup", "ready"))
	storetest.Must(t, s.driver.Down(t.Context(), s.name+"-setup"))

	for _, worker := range []string{"-one", "-two"} {
		up(worker, "ready")
		db := u.container(worker + ".db")
		storetest.Says(t, u.container(worker).Image, snapshotPrefix+"ready")
		storetest.Equal(t, "the data", db.files["/data/rows"], "migrated")
		storetest.Says(t, db.mountAt("/data").Source, s.name+worker+".")
	}
	up("-one", "ready")
	storetest.Equal(t, "the starts of a database whose workspace has restarted", u.container("-one.db").starts, 2)

	names, err := s.driver.List(t.Context())
	storetest.Must(t, err)
	storetest.Equal(t, "the containers", names, []string{s.name + "-one", s.name + "-two"})
	for _, name := range names {
		storetest.Must(t, s.driver.Down(t.Context(), name))
	}
	storetest.Equal(t, "what is left", len(u.engine.leftovers()), 0)

	snapshots, err := s.driver.Snapshots(t.Context())
	storetest.Must(t, err)
	storetest.Equal(t, "the snapshots", snapshots, []string{"ready"})
	s.driver.Forget(t.Context(), "ready")
	tags := strings.Join(u.engine.images.tags(), " ")
	storetest.Equal(t, "a snapshot is among "+tags, strings.Contains(tags, "ready"), false)
}

func TestALoopWithBindTakesBackWhatTheHostWouldRunAfterEachProgram(t *testing.T) {
	u := newEngineUser(t, plainImage, "")
	s := u.open()
	shared := &container{sandbox: s, role: roleShared, containerName: s.name + "-shared", bind: true}
	session, err := shared.enter(t.Context())
	storetest.Must(t, err)

	u.Sh("echo {} >.mcp.json")
	storetest.Must(t, shared.disarm())
	storetest.Equal(t, "the file is there", u.has(".mcp.json"), false)
	storetest.Must(t, session.leave())
	storetest.Equal(t, "the container runs on", u.container("-shared").state.Running, false)
}

// imagesForCluster returns what a cluster's driver gets its images from.
func (u *engineUser) imagesForCluster(settings config.Kubernetes) (images Images) {
	u.options.Settings.Sandbox.Engine, u.options.Settings.Sandbox.Kubernetes = "kubernetes", settings
	u.options.Cluster = func(p Project) (Cluster, error) {
		images = p.Images
		return nil, nil //nolint:nilnil // only the images are used
	}
	u.open()
	return images
}

func TestAClusterGetsEachImageThatNoRegistryHas(t *testing.T) {
	u := newEngineUser(t, composeProject, composeFiles())
	images := u.imagesForCluster(config.Kubernetes{Registry: "registry.test/team", User: 1000})
	storetest.Must(t, images.Check(t.Context()))
	img, err := images.Prepare(t.Context())
	storetest.Must(t, err)

	imageOf := map[string]string{}
	for _, service := range img.Config.Services {
		imageOf[service.Name] = service.Image
	}
	storetest.Equal(t, "the pushes", u.engine.images.past().pushed, []string{img.Name, imageOf["db"]})
	storetest.Equal(t, "the public image", imageOf["broken"], "other")
	storetest.Says(t, img.Name, "registry.test/team:")
}

func TestAClusterNeedsNoEngineForAReadyImage(t *testing.T) {
	u := newEngineUser(t, plainImage, composeFiles())
	u.Env["DOCKER_HOST"] = "unix://" + t.TempDir() + "/none.sock"
	_, err := u.imagesForCluster(config.Kubernetes{Registry: "registry.test/team"}).Prepare(t.Context())
	storetest.Says(t, err, "the project's image cannot be built", "name a ready image")

	ready := u.imagesForCluster(config.Kubernetes{Image: "ready"})
	img, err := ready.Prepare(t.Context())
	storetest.Must(t, err)
	storetest.Equal(t, "the image and its folder", []string{img.Name, img.Config.Folder}, []string{"ready", "/code"})

	u.Sh(writing(".devcontainer.json", composeProject))
	_, err = ready.Prepare(t.Context())
	storetest.Says(t, err, "the service db has to be built")
}
