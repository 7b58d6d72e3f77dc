//go:build real && linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// realReuse has two loops on a project with 500 npm packages, of which only the first may ask the registry.
func realReuse(t *testing.T, w *world) {
	const count = 500
	w.HandleFunc("npm.test/many/{file}", func(reply http.ResponseWriter, r *http.Request) {
		manifest := fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, strings.TrimSuffix(r.PathValue("file"), ".tgz"))
		_, _ = io.WriteString(reply, tarOf("package/package.json", manifest))
	})
	var wanted, locked []string
	for i := range count {
		wanted = append(wanted, fmt.Sprintf(`"p%d": "1.0.0"`, i))
		locked = append(locked,
			fmt.Sprintf(`"node_modules/p%d": {"version": "1.0.0", "resolved": "https://npm.test/many/p%[1]d.tgz"}`, i))
	}
	manifest := `{"dependencies": {` + strings.Join(wanted, ",") + `}}`
	lock := `{"lockfileVersion": 3, "packages": {"": ` + manifest + "," + strings.Join(locked, ",") + `}}`
	u := toolsUser(t, w, "true", []string{"RALPH_CRITIC=never"},
		"package.json", manifest, "package-lock.json", lock, ".gitignore", "node_modules/\n",
		".npmrc", "registry=https://npm.test/many/\nupdate-notifier=false\n", "tasks.md", "- [ ] Left\n- [ ] Right\n")
	const run = `ralph run --sandbox --gate 'test -d node_modules/p499' ` +
		`--agent-command 'ls node_modules | wc -l >"$RALPH_TASK_ID"; echo "<promise>DONE</promise>"' `

	u.shell(t, run+"--branch first Count")
	requests := len(w.having("GET /many/"))
	if requests < count {
		t.Fatalf("the first loop made only %d requests", requests)
	}
	u.shell(t, run+"--branch second --tasks tasks.md --parallel 2")
	if now := len(w.having("GET /many/")); now != requests {
		t.Errorf("the second loop made %d requests", now-requests)
	}
	if seen := u.shell(t, "git show first:@prompt second:left second:right"); seen != "500\n500\n500\n" {
		t.Errorf("the agents counted %q packages", seen)
	}
}
