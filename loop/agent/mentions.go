package agent

import (
	"os"
	"path/filepath"
	"strings"

	"ralph/loop/lazy"
)

// mentionedPath matches the path that follows an @ in a prompt, with or without quotes.
var mentionedPath = lazy.Regexp(`^(?:"[^"\n]+"|[^\s,;!?()\[\]{}#]+)`)

// escapeMentions puts a backslash before each @path in the prompt that names an existing file. Some CLIs would
// otherwise replace the mention with the file's content. Relative paths start at dir.
func escapeMentions(prompt, dir string) string {
	home, _ := os.UserHomeDir()
	parts := strings.Split(prompt, "@")
	for i := 1; i < len(parts); i++ {
		path := strings.TrimRight(strings.Trim(mentionedPath().FindString(parts[i]), `"`), ".:'`")
		if path == "" || strings.HasSuffix(parts[i-1], `\`) {
			continue
		}
		if inHome, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(home, inHome)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := os.Lstat(path); err == nil {
			parts[i-1] += `\`
		}
	}
	return strings.Join(parts, "@")
}
