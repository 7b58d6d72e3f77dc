package leak_test

import (
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/repo"
	"ralph/loop/secret"
	"ralph/loop/secret/leak"
	"ralph/loop/store/storetest"
)

// prelude defines shell helpers that build secrets from parts, so that no secret scanner flags this file.
const prelude = `
tail=Zq8LmT3vKd0RwXy7HcB2nJf5UgP9sAe4VoQ1
put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "${2:-NAME=$1}" > "$1"; }
pem() { printf -- '-----BEGIN %s-----\n%s\n' "$1" "$tail$tail$2"; }
key() { put "$1" "$(pem 'PRIVATE KEY' "$(echo $1 | tr -cd a-z)")"; }
`

func newCheck(p *storetest.Project, task string) leak.Check {
	return leak.Check{
		Git: repo.Open(p.Dir, "test"), Secrets: secret.New([]string{"MY_PASSWORD=tr0ub4dor"}),
		Files: folder.Folder(p.Dir),
		Tasks: func() []loop.Task { return []loop.Task{{Body: task}} },
	}
}

func TestWhichNewFilesArePrivate(t *testing.T) {
	for _, c := range []struct{ name, before, task, work, want string }{
		{name: "env files",
			work: "put .env; put api/.env.local; put prod.env; put .env.example; put .env.d.ts; put env.go",
			want: ".env api/.env.local prod.env"},
		{name: "keys", work: `key notes; put id_rsa; put id_rsa.pub; put a.p12; put ca.pem "$(pem CERTIFICATE)"
			put open.key "$(pem 'PUBLIC KEY')"`, want: "a.p12 id_rsa notes"},
		{name: "dependencies", work: "put a/node_modules/b/node_modules/c; put any/pyvenv.cfg; put any/lib/x.py; " +
			"put vendor/modules.txt; put src/vendor/own.js; put src/venv/own.py", want: "a/node_modules any vendor"},
		{name: "named", task: "Add `.env.test`, and certs/*.pem. Fill the vendor/ folder.",
			work: "put .env.test; put .env; key certs/a.pem; key b.pem; put vendor/modules.txt", want: ".env b.pem"},
		{name: "named by folder", task: "Make test certificates in tls/dev",
			work: "key tls/dev/a; key tls/b", want: "tls/b"},
		{name: "forbidden", task: "Read process.env. Never commit .env! Change src/*",
			work: "put .env; key src/a", want: ".env src/a"},
		{name: "tracked there",
			before: "put vendor/modules.txt; put tests/a/ca.crt; key keys/old; put .env.test; put ca.crt",
			work: "put vendor/x/y.go; key tests/b/new.key; key keys/new; key keys/deep/new; key top; " +
				"put .env.ci; put .env",
			want: ".env keys/deep/new top"},
		{name: "moved", before: "key old/key; put .env.example", work: "mv old new; cp .env.example .env",
			want: ".env"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := storetest.New(t, prelude+c.before+"\ncommit before\n"+c.work+"\ncommit work")
			check, parent := newCheck(p, c.task), p.Sh("git rev-parse HEAD^")
			changes, err := check.Git.Diff(t.Context(), parent, "HEAD")
			storetest.Must(t, err)
			inCommit, err := check.PrivateAmong(t.Context(), parent, changes)
			storetest.Must(t, err)
			storetest.Equal(t, "in the commit", strings.Join(inCommit.Paths(), " "), c.want)
			added := strings.Fields(p.Sh("git diff --no-renames --name-only --diff-filter=A HEAD^"))
			onDisk, err := check.PrivateOnDisk(t.Context(), parent, added)
			storetest.Must(t, err)
			storetest.Equal(t, "on disk", strings.Join(onDisk.Paths(), " "), c.want)
		})
	}
}

func TestWhatCommitsWouldPublish(t *testing.T) {
	for _, c := range []struct{ name, before, work, want string }{
		{name: "added and removed", work: "put a ghp_$tail; commit one; rm a", want: "a:1: a GitHub token"},
		{name: "packed", work: "put a x; echo tr0ub4dor >> a; commit one; git gc -q",
			want: "a:2: the value of $MY_PASSWORD"},
		{name: "in a message", work: "commit ghp_$tail", want: ": a GitHub token"},
		{name: "moved", before: "put a ghp_$tail", work: "put b \"token = ghp_$tail\"; echo more >> a"},
		{name: "in a merge", want: ".env: a .env file",
			work: "git switch -qc side; put a; commit side; git switch -q main\n" +
				"put b; commit main; git merge -q --no-commit side; put .env"},
		{name: "on a remote", work: "put a ghp_$tail; commit one; git update-ref refs/remotes/origin/main HEAD; put b"},
		{name: "key in code", work: `put a.go "key = $(pem 'EC PRIVATE KEY')"`, want: "a.go:2: a private key"},
		{name: "key among others", before: `put a_test.go "key = $(pem 'PRIVATE KEY' a)"`,
			work: `put b_test.go "key = $(pem 'PRIVATE KEY' b)"`},
		{name: "in a dependency", before: "put vendor/modules.txt",
			work: "put vendor/a ghp_$tail; put vendor/b tr0ub4dor",
			want: "vendor/b:1: the value of $MY_PASSWORD"},
		{name: "public by design", work: "put google-services.json AIza${tail%1}; put maps.js AIza${tail%1}",
			want: "maps.js:1: a Google API key"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := storetest.New(t, prelude+c.before+"\ncommit before; git tag before\n"+c.work+"\ncommit work")
			found, err := newCheck(p, "").InCommits(t.Context(), "before", "HEAD")
			storetest.Must(t, err)
			for i := range found {
				found[i].Commit = ""
			}
			storetest.Equal(t, "the findings", strings.Join(leak.Describe(found), "\n"), c.want)
		})
	}
}
