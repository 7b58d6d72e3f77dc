package tasks

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"ralph/loop"
)

func isJSON(src *source) bool {
	return src.hasExtension(".json", ".jsonc") ||
		!src.hasExtension(".md", ".yaml", ".yml") && json.Valid([]byte(src.text))
}

func readJSON(src *source) (*document, error) {
	t, err := parseJSON(src.name, src.text)
	if err != nil {
		return nil, err
	}
	return readRecords(src, t)
}

// parseJSON reads JSON that may have comments and trailing commas.
func parseJSON(file, text string) (*tree, error) {
	// Comments and trailing commas are replaced by spaces, so the offsets of all values stay the same.
	clean := pretty.SpecInPlace([]byte(text))
	if strings.TrimSpace(text) == "" {
		return &tree{file: file, text: text, root: &node{}}, nil
	}
	root, err := parseJSONValue(string(clean), 0)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")
		return nil, loop.Errorf("%s:%d: %v", file, line, err)
	}
	if err != nil {
		return nil, loop.Errorf("%s: %v", file, err)
	}
	return &tree{file: file, text: text, root: root}, nil
}

// parseJSONValue parses strict JSON. The parameter `offset` is the position of the text in its file. It is added to the
// byte range of every node, so that those ranges refer to the file.
func parseJSONValue(text string, offset int) (*node, error) {
	if data := []byte(text); !json.Valid(data) {
		return nil, loop.Problemf("invalid JSON: %v", json.Unmarshal(data, new(json.RawMessage))).Fix("repair the file")
	}
	value := gjson.Parse(text)
	value.Index += offset
	return jsonNode(value, 0)
}

func jsonNode(value gjson.Result, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	n := &node{span: span{value.Index, value.Index + len(value.Raw)}}
	switch value.Type {
	case gjson.Null:
	case gjson.String:
		n.kind = kindString
		n.text = value.Str
	case gjson.True, gjson.False, gjson.Number:
		n.kind = kindLiteral
		n.text = strings.TrimSuffix(value.Raw, ".0") // The ids 1.0 and 1 are the same.
	case gjson.JSON:
		n.kind = kindArray
		if value.IsObject() {
			n.kind = kindObject
		}
		for key, member := range value.ForEach {
			child, err := jsonNode(member, depth+1)
			if err != nil {
				return nil, err
			}
			if n.kind == kindObject {
				child.key = key.Str
				child.foldedKey = fold(key.Str)
				child.keySpan = span{key.Index, key.Index + len(key.Raw)}
			}
			n.children = append(n.children, child)
		}
	}
	return n, nil
}
