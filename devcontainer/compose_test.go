package devcontainer

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const composePath = ".devcontainer/compose.yml"

// composeProject has the service app, with those further lines, and then other services. Git ignores what is named
// private.
func composeProject(t testing.TB, properties, rest string, more tree) Options {
	files := tree{
		configPath: `{"dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/w",` + properties +
			`}`,
		composePath: "services:\n  app:\n    image: a\n" + rest + "\n",
	}
	maps.Copy(files, more)
	options := project(t, files)
	options.Private = func(name string) bool { return strings.Contains(name, "private") }
	return options
}

const wholeCompose = `    volumes: ["../..:/workspaces:cached", "sockets:/run/db"]
    command: serve --port 3000
    user: dev
    environment: {A: compose, B: compose, FROM_DOT_ENV: "${WORD}"}
    ports: ["3000:3000"]
    network_mode: service:db
    depends_on: {migrate: {condition: service_completed_successfully}}
  db:
    image: postgres:${VERSION:-17}
    container_name: shop-db
    restart: unless-stopped
    env_file: [db.env, {path: absent.env, required: false}]
    environment: [USER=own]
    expose: [5432]
    healthcheck: {test: pg_isready, interval: 20s, retries: 5, timeout: 2s}
    volumes: ["data:/data", "sockets:/sockets", "./init.sql:/init/1.sql:ro", "../conf:/conf", "./private:/more"]
    secrets: [password]
  migrate:
    build: {context: .., dockerfile: .devcontainer/Dockerfile, args: {V: "2"}}
    depends_on: [db]
  mail: {image: m, networks: {default: {aliases: [smtp]}}, entrypoint: []}
  debug: {image: d, profiles: [debug], runtime: refused}
volumes: {data: {driver: local}, sockets: }
secrets: {password: {file: ./password.txt}}`

func wholeProject(t testing.TB) Options {
	return composeProject(
		t,
		`"workspaceFolder": "/workspaces/app", "containerEnv": {"B": "file"}, "forwardPorts": ["db:5432", "far:1"]`,
		wholeCompose,
		tree{
			".devcontainer/.env":         "WORD=word",
			".devcontainer/db.env":       "USER=file\nNAME=\"a ${WORD}\"",
			".devcontainer/Dockerfile":   "ARG V\nFROM base:$V",
			".devcontainer/init.sql":     "create",
			".devcontainer/password.txt": "pw",
			".devcontainer/private/x":    "",
			"conf/a":                     "1",
			"conf/private":               "secret",
			"conf/.git/config":           "",
		},
	)
}

func TestCompose(t *testing.T) {
	c := resolve(t, wholeProject(t), Image{Entrypoint: []string{"entry"}, Cmd: []string{"unused"}, Dir: "/srv"})
	equal(t, "requests", lines(c.Requests), nil)
	equal(
		t,
		"places",
		[]string{c.Workspace, c.Folder, c.CommandDir, c.RemoteUser},
		[]string{"/workspaces/app", "/workspaces/app", "/srv", "dev"},
	)
	equal(t, "command", c.Command, []string{"entry", "serve", "--port", "3000"})
	equal(t, "env", c.Env, map[string]string{"A": "compose", "B": "file", "FROM_DOT_ENV": "word"})
	equal(t, "mounts", c.Mounts, []Mount{{Type: MountVolume, Source: "sockets", Target: "/run/db", Own: true}})
	equal(t, "ports", c.Ports, []Port{{"127.0.0.1", 3000, 3000, "tcp"}, {"127.0.0.1", 5432, 5432, "tcp"}})
	equal(t, "names", c.HostNames(), []string{"app", "db", "mail", "migrate", "shop-db", "smtp"})

	db, mail, migrate := c.Services[0], c.Services[1], c.Services[2]
	equal(t, "db", db, Service{
		Name:    "db",
		Aliases: []string{"shop-db"},
		Image:   "postgres:17",
		Env:     map[string]string{"USER": "own", "NAME": "a word"},
		Mounts: []Mount{
			{Type: MountVolume, Source: "data", Target: "/data", Own: true},
			{Type: MountVolume, Source: "sockets", Target: "/sockets", Own: true},
			{Type: MountVolume, Target: "/conf", Empty: true},
			{Type: MountVolume, Source: db.Mounts[3].Source, Target: "/more", Own: true},
		},
		Copies: []Copy{
			{
				".devcontainer/init.sql",
				"/init/1.sql",
			},
			{"conf", "/conf"},
			{".devcontainer/password.txt", "/run/secrets/password"},
		},
		Check: &Check{
			shell("pg_isready"),
			2 * time.Second,
		},
		Ports:    []int{5432},
		Timeout:  100 * time.Second,
		Restarts: true,
	})
	equal(t, "mail", []bool{mail.Optional, mail.Entrypoint != nil}, []bool{true, true})
	equal(t, "migrate", []bool{migrate.RunsOnce, migrate.Optional}, []bool{true, false})
	equal(t, "its order and base", append(migrate.After, migrate.Build.Pull...), []string{"db", "base:2"})
}

func TestComposeAsPeopleSaveIt(t *testing.T) {
	options := wholeProject(t)
	clean := load(t, options).Hash
	for _, name := range []string{composePath, ".devcontainer/db.env", ".devcontainer/.env"} {
		data, err := os.ReadFile(filepath.Join(options.Project, name))
		must(t, err)
		tree{
			name: byteOrderMark + "# Mine.\r\n" + strings.ReplaceAll(string(data), "\n", "\r\n"),
		}.write(
			t,
			options.Project,
		)
	}
	equal(t, "hash", load(t, options).Hash, clean)
	tree{".devcontainer/db.env": "NAME=other"}.write(t, options.Project)
	equal(t, "a changed variable rebuilds", load(t, options).Hash != clean, true)
}

func TestRunServices(t *testing.T) {
	const rest = "  a: {image: a, depends_on: [b], profiles: [x]}\n  b: {image: b}\n  c: {image: c}"
	for properties, want := range map[string][]string{``: {"app", "b", "c"},
		`"runServices": ["a"]`: {"a", "app", "b"}} {
		equal(t, properties, resolve(t, composeProject(t, properties, rest, nil), Image{}).HostNames(), want)
	}
}

func TestComposeFilesMergeAndExtend(t *testing.T) {
	options := composeProject(
		t,
		`"dockerComposeFile": ["../base.yml", "compose.yml"], "overrideCommand": true`,
		"    command: never",
		tree{
			"base.yml": "version: '3'\nservices:\n  app: {volumes: ['.:/code'], extends: {file: common.yml, " +
				"service: c}}",
			"common.yml": "services:\n  c: {environment: {A: common}}",
		},
	)
	c := resolve(t, options, Image{})
	equal(t, "merged", []string{c.Workspace, c.Env["A"], strings.Join(c.Command, " ")}, []string{"/code", "common", ""})
}

func TestOtherMountsOfTheProjectAreLinks(t *testing.T) {
	for volumes, want := range map[string]struct {
		workspace string
		links     []link
		mounts    []string
	}{
		`"..:/code", "/w/modules", "..:/w"`: {"/code", []link{{"/w", "/code"}}, []string{"/code/modules"}},
		`"../api:/w", "../api/a:/etc/a:ro"`: {"/workspaces/app",
			[]link{{"/w", "/workspaces/app/api"}, {"/etc/a", "/workspaces/app/api/a"}}, nil},
		`"../api:/w/api", "../private:/w/private"`: {"/w", nil, nil},
		`"..:/w", "../api:/w/b", "../private:/p"`:  {"/w", nil, []string{"/p", "/w/b"}},
		`"..:/w", "../absent:/data"`:               {"/w", nil, []string{"/data"}},
	} {
		d := load(t, composeProject(t, "", "    volumes: ["+volumes+"]", tree{"api/a": "", "private/a": ""}))
		var targets []string
		for _, mount := range d.own.Mounts {
			targets = append(targets, mount.Target)
		}
		equal(t, volumes+": workspace", d.workspace, want.workspace)
		equal(t, volumes+": links", d.links, want.links)
		equal(t, volumes+": mounts", targets, want.mounts)
	}
}

func TestPortsOfTheServicesImages(t *testing.T) {
	fit := func(first, second string) (*Container, error) {
		rest := "  one: {image: p, " + first + "}\n  two: {image: p, " + second + "}"
		c := resolve(t, composeProject(t, "", rest, nil), Image{})
		server := Image{Cmd: []string{"postgres"}, Ports: []int{5432}}
		return c, c.FitServices([]Image{server, server})
	}
	for first, want := range map[string][]int{
		"command: postgres -c port=5414": {5414},
		"command: -p 5415":               {5415},
		"environment: [PGPORT=5416]":     {5416},
		"expose: [5417]":                 {5417},
		"command: psql -h two":           {},
	} {
		c, err := fit(first, "")
		must(t, err)
		equal(t, first, [][]int{c.Services[0].Ports, c.Services[1].Ports}, [][]int{want, {5432}})
	}
	_, err := fit("expose: [1, 5432]", "network_mode: 'service:one'")
	must(t, err)
	for _, second := range []string{"", "command: postgres -c fsync=off", "environment: [PGPORT=5432]"} {
		for _, first := range []string{"", "ports: ['5433:5432']"} {
			_, err := fit(first, second)
			wantError(t, err, "the services one and two both listen on port 5432")
		}
	}
}

func TestComposeRefusals(t *testing.T) {
	for rest, want := range map[string]string{
		"    runtime: " +
			"runsc": "compose.yml: service app: runtime is not supported",
		"    volumes_from: [b]\n  b: {image: b}": "volumes_from is not supported",
		"    label_file: /etc/passwd":            "label_file is not supported",
		"    network_mode: " +
			"container:other": "network_mode: container:other is not supported",
		"    deploy: {replicas: 2}":                "deploy.replicas is not supported",
		"    build: {ssh: [default]}":              "build.ssh is not supported",
		"    build: https://example.invalid/a.git": "the build context",
		"    networks: {default: {ipv4_address: " +
			"192.0.2.1}}": "networks.default.ipv4_address is not supported",
		"    volumes: [my:/v]\nvolumes: {my: {driver_opts: {o: bind}}}": "volumes.my.driver_opts is not supported",
		"    secrets: [s]\nsecrets: {s: {environment: TOKEN}}":          "secrets.s is supported only as a file",
		"include: [other.yml]":                 "include is not supported",
		"    extends: {file: out, service: x}": "not a Compose file of the project",
		"    env_file: missing.env":            "missing.env",
		"    env_file: torn.env":               "torn.env is not a file of variables; make",
		"    imagee: a":                        "imagee",
		"\tuser: a":                            "line 4",
		"    depends_on: [nobody]":             "nobody",
		"  a: {image: a, ports: ['1:80']}\n  b: {image: b, expose: " +
			"[80]}": "the services a and b both listen on port 80",
	} {
		_, err := Load(composeProject(t, "", rest, tree{
			".devcontainer/torn.env": `A="b`,
			".devcontainer/out":      "-> ../../outside.yml",
			"../outside.yml":         "services: {x: {image: x}}",
		}))
		wantError(t, err, want)
	}
	_, err := Load(composeProject(t, `"service": "web"`, "", nil))
	wantError(t, err, `has no service "web"; set service to one of app`)
}

const greedyCompose = `    environment: [TOKEN, "HOME=${HOME:-none}", "UNSET=${UNSET:-usual}"]
    env_file: private.env
    volumes: ["/var/run/docker.sock:/docker.sock"]
    security_opt: ["seccomp:unconfined", no-new-privileges]
  b:
    image: b
    network_mode: host
    volumes: ["theirs:/data", "/etc:/host"]
    privileged: true
volumes: {theirs: {external: true}}`

func TestWhatComposeAsksOfTheHostIsARequest(t *testing.T) {
	options := composeProject(t, "", greedyCompose, tree{".devcontainer/private.env": "KEY=hidden"})
	c := resolve(t, options, Image{})
	var asked []string
	for _, request := range c.Requests {
		asked = append(asked, strings.Replace(request.Detail, options.Project, "", 1))
	}
	equal(t, "asked", asked, []string{
		"seccomp:unconfined", "/etc at /host, writable", "/var/run/docker.sock at /docker.sock, writable",
		"theirs at /data, writable", "--network=host", "/.devcontainer/private.env", "HOME", "TOKEN", "",
	})
	equal(t, "required", lines(c.Requests.Required()), []string{"run privileged (the service b)"})
	equal(
		t,
		"env",
		c.Env,
		map[string]string{"TOKEN": hostEnv["TOKEN"], "HOME": hostEnv["HOME"], "UNSET": "usual", "KEY": "hidden"},
	)

	options.Granted = func(Request) bool { return false }
	c = resolve(t, options, Image{})
	equal(t, "requests", len(c.Requests), len(asked))
	equal(t, "env", c.Env, map[string]string{"HOME": "none", "UNSET": "usual"})
	equal(t, "mounts", append(c.Mounts, c.Services[0].Mounts...), []Mount{{Type: MountVolume, Target: "/data"}})
	equal(t, "settings", append(c.Run.SecurityOpt, c.Services[0].Run.Network), []string{"no-new-privileges", ""})
}

func TestServiceGetsNoPrivateFile(t *testing.T) {
	options := wholeProject(t)
	db := load(t, options).Services[0]
	copies := func() tree {
		var archive bytes.Buffer
		must(t, db.WriteCopies(&archive, options.Project, options.Private))
		return filesIn(t, &archive)
	}
	equal(t, "copies", copies(), tree{"init/1.sql": "create", "conf/a": "1", "run/secrets/password": "pw"})

	for name, target := range map[string]string{"init.sql": "../conf/private", "password.txt": "../../outside"} {
		must(t, os.Remove(filepath.Join(options.Project, ".devcontainer", name)))
		tree{".devcontainer/" + name: "-> " + target, "../outside": "secret"}.write(t, options.Project)
	}
	equal(t, "copies through links", copies(), tree{"conf/a": "1"})
}

func FuzzCompose(f *testing.F) {
	f.Add(
		"    environment: [TOKEN]\n    user: ${TOKEN}\n    cap_add: [\"${TOKEN}\"]\n  b: {image: b, ports: " +
			"['1-2:3-4'], tmpfs: /a}",
	)
	f.Add(
		"    healthcheck: {test: [CMD, a], retries: 0}\n    ulimits: {nofile: 1}\n    links: ['b:c']\n  b: {image: b}",
	)
	options := composeProject(f, "", "", nil)
	f.Fuzz(func(t *testing.T, rest string) {
		// Paths stay within the test's folder.
		if strings.Contains(rest, "file") && !strings.Contains(rest, "nofile") || strings.Contains(rest, "build") {
			return
		}
		tree{composePath: "services:\n  app:\n    image: a\n" + rest}.write(t, options.Project)
		definition, err := Load(options)
		var shown string
		if err != nil {
			shown = err.Error()
		} else {
			shown = strings.Join(lines(definition.Requests), " ")
		}
		if shown != printable(shown) || strings.Contains(shown, hostEnv["TOKEN"]) {
			t.Errorf("unfit to show: %q", shown)
		}
	})
}

func TestFilesThatAServiceHasOnlyInItsImage(t *testing.T) {
	changed := []string{"README.md", "api/main.go", "api/docs/a.md", "api/conf/a", "apiary/x"}
	const build = "  api:\n    build: {context: %s, dockerfile_inline: \"FROM a\\n%s\"}\n    volumes: [%s]"
	for _, c := range []struct{ name, context, instruction, volumes, want string }{
		{"nothing is copied", "../api", "RUN true", "", ""},
		{"the whole context", "../api", "COPY . /app", "", "api/main.go api/conf/a"},
		{"a pattern", "../api", "COPY *.go /app/", "", "api/main.go"},
		{"a folder of the project", "..", "COPY api /app", "", "api/main.go api/docs/a.md api/conf/a"},
		{"the whole project", "..", "COPY . /app", "", strings.Join(changed, " ")},
		{"a part is mounted", "../api", "COPY . /app", "../api/conf:/app/conf", "api/main.go"},
		{"all is mounted", "../api", "COPY . /app", "../api:/app", ""},
	} {
		service := fmt.Sprintf(build, c.context, c.instruction, c.volumes)
		options := composeProject(t, "", service, tree{"api/.dockerignore": "docs", "api/conf/a": ""})
		equal(t, c.name, strings.Join(load(t, options).Services[0].OnlyInImage(changed), " "), c.want)
	}
}
