package repo_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// Each round makes a random commit, and Apply must turn the previous commit into the same tree. A name may be a file
// in one round and a folder in the next, which changes where git sorts it.
func TestApplyMakesTheTreeThatGitMakes(t *testing.T) {
	for _, hash := range []string{"sha1", "sha256"} {
		t.Setenv("GIT_DEFAULT_HASH", hash)
		f := newRepo(t, "true")
		random := rand.New(rand.NewPCG(1, 2))
		before := ""
		names := []string{"a", "a.b", "a0", "new\nline", `"é `}
		for round := range 15 {
			f.sh("rm -rf ./*")
			for range random.IntN(8) {
				name := f.Dir
				for range 1 + random.IntN(3) {
					name = filepath.Join(name, names[random.IntN(len(names))])
				}
				// The name is skipped if an earlier file is in the way.
				if err := os.MkdirAll(filepath.Dir(name), 0o755); err == nil {
					_ = os.WriteFile(name, fmt.Append(nil, random.IntN(2)), os.FileMode(0o644+0o100*random.IntN(2)))
				}
			}
			if round%5 == 4 {
				f.sh("git repack -qad")
			}
			f.sh("git add -A; git commit -q --allow-empty -m x")
			commit, want, _ := strings.Cut(f.sh("git log -1 --format='%H %T'"), " ")
			changes, err := f.Diff(t.Context(), before, commit)
			if err != nil {
				t.Fatal(err)
			}
			got, err := f.Trees().Apply(t.Context(), before, changes)
			if len(changes) > 0 && (err != nil || got+"\n" != want) {
				t.Fatalf("%s, round %d: the changes %+v give %s (%v), want %s", hash, round, changes, got, err, want)
			}
			before = commit
		}
	}
}

func TestReadTellsAnEmptyFileFromAMissingOne(t *testing.T) {
	f := newRepo(t, "mkdir -p a/b; echo deep > a/b/c; touch empty; git add -A; git commit -qm x")
	for _, script := range []string{"true", "git repack -qad"} {
		f.sh(script)
		names := []string{"a/b/c", "empty", "empty/x", "no/such", "/empty"}
		got, err := f.Trees().Read(t.Context(), f.Refs().Resolve(t.Context(), "HEAD"), names)
		if err != nil || !reflect.DeepEqual(got, [][]byte{[]byte("deep\n"), {}, nil, nil, nil}) {
			t.Errorf("after %s: got %q (%v)", script, got, err)
		}
	}
}
