package repo

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// setting is one value in git's configuration. Git gives a key's section and name in lower case.
type setting struct{ key, value string }

// readConfig returns git's settings in the order in which they apply. The flags may limit it to one file.
func (r *Repo) readConfig(ctx context.Context, flags ...string) ([]setting, error) {
	out, err := r.git(ctx, append([]string{"config", "--list", "-z"}, flags...)...)
	var all []setting
	for _, entry := range splitNul(out) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		all = append(all, setting{key, value})
	}
	return all, err
}

func valuesOf(config []setting, key string) []string {
	var values []string
	for _, s := range config {
		if s.key == key {
			values = append(values, s.value)
		}
	}
	return values
}

// isOn returns the value of a boolean setting. If the key is not set, it returns the parameter `otherwise`.
func isOn(config []setting, key string, otherwise bool) bool {
	values := valuesOf(config, key)
	if len(values) == 0 {
		return otherwise
	}
	return !slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(values[len(values)-1]))
}

// matches reports whether the key fits one of the patterns, in which * stands for any text.
func (s setting) matches(patterns ...string) bool {
	key := strings.ReplaceAll(s.key, "/", "_")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		fits, _ := path.Match(pattern, key)
		return fits
	})
}

// runsProgram reports whether the setting names a program for git to run, or decides whether git runs one.
func (s setting) runsProgram() bool {
	return s.matches("core.hookspath", "core.fsmonitor", "core.sshcommand", "core.editor", "core.pager", "core.askpass",
		"core.gitproxy", "core.alternaterefscommand", "core.attributesfile", "sequence.editor", "hook.*", "alias.*",
		"filter.*", "pager.*", "include.*", "includeif.*", "gpg.*", "commit.gpgsign", "user.signingkey", "*.helper",
		"diff.external", "diff.*.command", "diff.*.textconv", "merge.*.driver", "*tool.*.cmd", "*tool.*.path",
		"remote.*.uploadpack", "remote.*.receivepack", "interactive.difffilter", "trailer.*.cmd", "trailer.*.command")
}

// describesLayout reports whether a git setting must be left out when the configuration is copied to another git
// folder. Most such settings, like core.worktree, are valid only for the original folder. An include directive is left
// out too, because the included settings are copied themselves.
func (s setting) describesLayout() bool {
	return s.matches("include.*", "includeif.*", "extensions.*", "core.repositoryformatversion", "core.bare",
		"core.worktree", "core.fsmonitor", "core.splitindex", "core.untrackedcache", "index.sparse", "core.hookspath",
		"remote.*.promisor", "remote.*.partialclonefilter")
}

// formatConfig writes settings as the text of a configuration file.
func formatConfig(config []setting) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var text strings.Builder
	for _, s := range config {
		first := strings.Index(s.key, ".")
		last := strings.LastIndex(s.key, ".")
		if first == last {
			fmt.Fprintf(&text, "[%s]\n", s.key[:first])
		} else {
			fmt.Fprintf(&text, "[%s \"%s\"]\n", s.key[:first], escape.Replace(s.key[first+1:last]))
		}
		fmt.Fprintf(&text, "\t%s = \"%s\"\n", s.key[last+1:], escape.Replace(s.value))
	}
	return text.String()
}
