package config

import (
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"
)

const (
	// maxText is the most bytes that one value may have. There is a limit because a value may become an argument or an
	// environment variable of a process.
	maxText   = 64 << 10
	maxQuoted = 60
)

// quote makes a user's text short and safe to print.
func quote(text string) string {
	if len(text) > maxQuoted {
		text = strings.ToValidUTF8(text[:maxQuoted], "") + "…"
	}
	return strconv.Quote(text)
}

// scalar parses the text of n with the function `parse`. The node must come from a flag or a variable, or have one of
// the given kinds. The parameter `want` describes a valid value, and completes the error message "must be ...".
func scalar[T any](n *node, want string, parse func(string) (T, bool), kinds ...kind) (value T, err error) {
	switch {
	case n.kind == kindString && !slices.Contains(kinds, n.kind):
		return value, n.errorf("must be %s, not the string %s", want, quote(n.text))
	case n.kind != kindWord && !slices.Contains(kinds, n.kind):
		return value, n.errorf("must be %s, not %s", want, n.kind)
	case len(n.text) > maxText:
		return value, n.errorf("is longer than %d KiB", maxText>>10)
	}
	value, ok := parse(n.text)
	if !ok || strings.ContainsRune(n.text, 0) {
		return value, n.errorf("must be %s, not %s", want, quote(n.text))
	}
	return value, nil
}

// trimmed parses a string and removes the spaces around it. It returns an error if the result is empty, or if the
// function `valid` rejects it.
func trimmed(n *node, want string, valid func(string) bool) (string, error) {
	return scalar(n, want, func(text string) (string, bool) {
		text = strings.TrimSpace(text)
		return text, text != "" && valid(text)
	}, kindString)
}

func anyText(string) bool { return true }

// These are the types of value that settings can have. They are static data, so they take no time to set up when ralph
// starts.
var (
	text = valueType[string]{"TEXT", func(n *node) (string, error) {
		return scalar(n, "a string", func(text string) (string, bool) { return text, true }, kindString)
	}}
	command = valueType[string]{"CMD", shellCommand}
	rule    = valueType[string]{"RULE", func(n *node) (string, error) { return trimmed(n, "a rule", anyText) }}
	// name parses a name, such as a model's. The name may not begin with "-", because it becomes an argument of another
	// program, which would take it for a flag.
	name = valueType[string]{"NAME", func(n *node) (string, error) {
		return trimmed(n, "a name", func(text string) bool {
			return text[0] != '-' && !strings.ContainsFunc(text, unicode.IsControl)
		})
	}}
	backendName = valueType[string]{"NAME", func(n *node) (string, error) {
		backend, err := name.parse(n)
		return strings.ToLower(backend), err
	}}
	glob = valueType[string]{"GLOB", func(n *node) (string, error) {
		return trimmed(n, "a glob such as tests/**", func(text string) bool {
			return text != "!" && doublestar.ValidatePattern(strings.TrimPrefix(text, "!"))
		})
	}}
	// promise parses the text with which an agent claims its task. The user may write the text inside <promise> tags,
	// as the prompts do.
	promise = valueType[string]{"TEXT", func(n *node) (string, error) {
		return scalar(n, "a few words such as DONE", func(text string) (string, bool) {
			text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "<promise>"), "</promise>")
			text = strings.Join(strings.Fields(text), " ")
			return text, text != "" && !strings.Contains(text, "promise>")
		}, kindString)
	}}
	// webURL parses an http or https URL. Its error does not quote the URL, because a URL may be a secret.
	webURL = valueType[string]{"URL", func(n *node) (string, error) {
		address, err := trimmed(n, "", func(text string) bool {
			u, err := url.Parse(text)
			return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
		})
		if err != nil {
			return "", n.errorf("must be a URL that starts with http:// or https://")
		}
		return address, nil
	}}
	boolean = valueType[bool]{"bool", func(n *node) (bool, error) {
		return scalar(n, "true or false", parseBool, kindBool)
	}}
	amount = valueType[float64]{"NUMBER", func(n *node) (float64, error) {
		return scalar(n, "a number, 0 or more", parseAmount, kindNumber)
	}}
	duration = valueType[time.Duration]{"DURATION", func(n *node) (time.Duration, error) {
		return scalar(n, "a duration such as 90s, 10m or 8h", parseDuration, kindString, kindNumber)
	}}
	period = valueType[time.Duration]{"DURATION", func(n *node) (time.Duration, error) {
		return scalar(n, "a duration above 0, such as 90s or 10m", func(text string) (time.Duration, bool) {
			d, ok := parseDuration(text)
			return d, ok && d > 0
		}, kindString, kindNumber)
	}}
	size = valueType[int64]{"SIZE", func(n *node) (int64, error) {
		return scalar(n, "a size such as 512m or 8g", func(text string) (int64, bool) {
			bytes, err := units.RAMInBytes(text)
			return bytes, err == nil && bytes >= 0
		}, kindString, kindNumber)
	}}
)

func parseBool(text string) (value, ok bool) {
	words := []string{"false", "true", "0", "1", "no", "yes", "off", "on"}
	at := slices.Index(words, strings.ToLower(strings.TrimSpace(text)))
	return at%2 == 1, at >= 0
}

func parseAmount(text string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return value, err == nil && value >= 0 && !math.IsInf(value, 0)
}

func parseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if seconds, ok := parseAmount(text); ok {
		text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	} else if days, ok := parseAmount(strings.TrimSuffix(text, "d")); ok {
		text = strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

func count[T int | int64]() valueType[T] {
	return whole[T]("a whole number, 0 or more", 0, math.MaxInt64)
}

func upTo(high int64) valueType[int] {
	return whole[int](fmt.Sprintf("a whole number from 1 to %d", high), 1, high)
}

func whole[T int | int64](want string, low, high int64) valueType[T] {
	return valueType[T]{"N", func(n *node) (T, error) {
		return scalar(n, want, func(text string) (T, bool) {
			value, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(text), ".0"), 10, 64)
			return T(value), err == nil && low <= value && value <= high
		}, kindNumber)
	}}
}

// choice returns a value type that accepts one of the given words, in any letter case.
func choice[T ~string](choices ...T) valueType[T] {
	words := make([]string, len(choices))
	for i, c := range choices {
		words[i] = string(c)
	}
	return valueType[T]{strings.Join(words, "|"), func(n *node) (T, error) {
		return scalar(n, "one of "+strings.Join(words, ", "), func(text string) (T, bool) {
			for _, c := range choices {
				if strings.EqualFold(string(c), strings.TrimSpace(text)) {
					return c, true
				}
			}
			return "", false
		}, kindString)
	}}
}

// projectPath returns a value type that accepts a path inside the project. The parsed path is clean, relative to the
// project, and has forward slashes. The project's root becomes "".
func (d *draft) projectPath() valueType[string] {
	return valueType[string]{"PATH", func(n *node) (string, error) {
		return scalar(n, "a path inside the project", func(text string) (string, bool) {
			path, ok := inside(d.dir, text)
			if path == "." {
				path = ""
			}
			return path, ok
		}, kindString)
	}}
}

// inside makes `path` relative to the folder `dir`, with forward slashes, and reports whether it lies in that folder.
// The path may be absolute, or already relative to `dir`.
func inside(dir, path string) (string, bool) {
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsAbs(path) {
		path = rel
	}
	path = filepath.Clean(path)
	return filepath.ToSlash(path), filepath.IsLocal(path)
}

// hostPath returns a value type for text that starts with a path on the host. It replaces the ~ in a leading ~/ with
// the user's home folder.
func (d *draft) hostPath() valueType[string] {
	return valueType[string]{"PATH", func(n *node) (string, error) {
		path, err := trimmed(n, "a path", anyText)
		if strings.HasPrefix(path, "~/") && d.home != "" {
			path = d.home + path[1:]
		}
		return path, err
	}}
}
