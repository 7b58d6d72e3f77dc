package install

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// ralph installs a TOML table by appending its text to the file, and uninstalls it by cutting out exactly the same
// text. The rest of the file is never rewritten, so it keeps its comments and layout.

// tableIn parses `text` as TOML, and returns the table at the key where ralph would install p. It returns nil if there
// is no such table.
func tableIn(text string, p part) (any, error) {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		return nil, err
	}
	parent, _ := document[p.At[0]].(map[string]any)
	return parent[p.Key], nil
}

// tableText returns the TOML text of p, converted to the line endings (LF or CRLF) that `text` uses. The result does
// not end in a line break.
func tableText(text string, p part) string {
	return strings.ReplaceAll(strings.TrimSpace(p.Text), "\n", newline(text))
}

func findTOML(text string, p part) (presence, error) {
	theirs, err := tableIn(text, p)
	if err != nil || theirs == nil {
		return absent, err
	}
	// Finding ralph's text in the file does not prove that the TOML table is unchanged, because the user may have added
	// a key to the table below that text. So the decoded tables are compared too.
	ours, err := tableIn(p.Text, p)
	return presenceOf(reflect.DeepEqual(theirs, ours) && strings.Contains(text, tableText(text, p))), err
}

func addTOML(text string, p part) (string, error) {
	nl := newline(text)
	switch {
	case text == "":
		text = tableText(text, p) + nl
	case strings.HasSuffix(text, nl):
		text += nl + tableText(text, p) + nl
	default:
		text += nl + nl + tableText(text, p)
	}
	if _, err := tableIn(text, p); err != nil {
		return "", fmt.Errorf("%s takes no more tables unless it is written as [%[1]s]", p.At[0])
	}
	return text, nil
}

func removeTOML(text string, p part) string {
	nl := newline(text)
	before, after, _ := strings.Cut(text, tableText(text, p))
	if after == "" {
		return strings.TrimSuffix(strings.TrimSuffix(before, nl), nl)
	}
	if strings.HasSuffix(before, nl+nl) {
		before = strings.TrimSuffix(before, nl)
	}
	return before + strings.TrimPrefix(after, nl)
}

// tomlOf returns a value as TOML. It is only for this package's own types, which cannot fail to encode.
func tomlOf[T any](value T) string {
	text, _ := toml.Marshal(value)
	return string(text)
}
