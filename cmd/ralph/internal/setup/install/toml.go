package install

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A table is added to the end of a TOML file as text, and taken out as the same text.

// tableIn returns the part's table as text has it, or nil.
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

// block is the part's table with text's line endings, less the last.
func block(text string, p part) string {
	return strings.ReplaceAll(strings.TrimSpace(p.Text), "\n", newline(text))
}

func findTOML(text string, p part) (presence, error) {
	theirs, err := tableIn(text, p)
	if err != nil || theirs == nil {
		return absent, err
	}
	// The text alone proves nothing: a key that the user wrote below it is in the table too.
	ours, err := tableIn(p.Text, p)
	return presenceOf(reflect.DeepEqual(theirs, ours) && strings.Contains(text, block(text, p))), err
}

func addTOML(text string, p part) (string, error) {
	nl := newline(text)
	switch {
	case text == "":
		text = block(text, p) + nl
	case strings.HasSuffix(text, nl):
		text += nl + block(text, p) + nl
	default:
		text += nl + nl + block(text, p)
	}
	if _, err := tableIn(text, p); err != nil {
		return "", fmt.Errorf("%s takes no more tables unless it is written as [%[1]s]", p.At[0])
	}
	return text, nil
}

func removeTOML(text string, p part) string {
	nl := newline(text)
	before, after, _ := strings.Cut(text, block(text, p))
	if after == "" {
		return strings.TrimSuffix(strings.TrimSuffix(before, nl), nl)
	}
	if strings.HasSuffix(before, nl+nl) {
		before = strings.TrimSuffix(before, nl)
	}
	return before + strings.TrimPrefix(after, nl)
}

// tomlOf gives the TOML of one of this package's own values, which always have one.
func tomlOf[T any](value T) string {
	text, _ := toml.Marshal(value)
	return string(text)
}
