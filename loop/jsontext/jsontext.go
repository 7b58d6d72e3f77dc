// Package jsontext writes values as JSON that people and models can read.
package jsontext

import (
	"encoding/json"
	"strings"
)

// Of returns a value as one line of JSON, in which <, > and & are not escaped. It is only for types that cannot fail to
// encode. The JSON of a string, or of a list of strings, is also valid TOML and valid JavaScript.
func Of[T any](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
