package devcontainer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/tailscale/hujson"

	"ralph/loop"
	"ralph/loop/textfile"
)

// maxDocument is the largest size in bytes that ralph accepts for a JSON file, an image's label, a Dockerfile or a
// similar input.
const maxDocument = 256 << 10

// document is a JSON object that may have comments and trailing commas. It knows the line of each property.
type document struct {
	name    string
	data    []byte
	members []hujson.ObjectMember
}

func parseDocument(name string, data []byte) (*document, error) {
	if len(data) > maxDocument {
		return nil, fmt.Errorf("%s is larger than %s", name, units.BytesSize(maxDocument))
	}
	// A newline is appended, because hujson rejects a file that ends in a line comment without one.
	data = []byte(textfile.Decode(data) + "\n")
	value, err := hujson.Parse(bytes.Clone(data))
	if err != nil {
		return nil, fmt.Errorf("%s: not valid JSON at %s", name, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	value.Standardize()
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf("%s: line 1: the file must hold one JSON object", name)
	}
	return &document{name: name, data: data, members: object.Members}, nil
}

// errorAt adds the file's name to an error, and the property's line if the file has that property.
func (d *document) errorAt(property string, err error) error {
	for _, member := range slices.Backward(d.members) {
		if memberName(member) == property {
			line := 1 + bytes.Count(d.data[:member.Name.StartOffset], []byte("\n"))
			return loop.Errorf("%s: line %d: %s: %v", d.name, line, property, err)
		}
	}
	return loop.Errorf("%s: %v", d.name, err)
}

// decode fills the struct that `target` points to from the document's properties, and expands the ${...} variables in
// their values. It skips a property that has no field in the struct, such as an editor's settings, so the user is not
// asked to approve the variables there.
//
// A field's `expand` tag changes the expansion:
//
//   - "never" leaves the text as it is.
//   - "late" leaves environment variables to be expanded later.
//   - "host" is for a command that runs on the host. Approval of its environment variables is required, not optional.
func (d *document) decode(target any, vars *variables) error {
	fields := reflect.ValueOf(target).Elem()
	for _, field := range reflect.VisibleFields(fields.Type()) {
		name := field.Tag.Get("json")
		for _, member := range d.members {
			if name == "" || memberName(member) != name {
				continue
			}
			value := member.Value.Clone()
			switch field.Tag.Get("expand") {
			case "":
				rewriteStrings(&value, func(text string) string { return vars.expand(text, d.name) })
			case "host":
				rewriteStrings(&value, func(text string) string { return vars.expandForHost(text, d.name) })
			case "late":
				rewriteStrings(&value, func(text string) string { return vars.expandPlaces(text, d.name) })
			}
			if err := json.Unmarshal(value.Pack(), fields.FieldByIndex(field.Index).Addr().Interface()); err != nil {
				return d.errorAt(name, plainly(err))
			}
		}
	}
	return nil
}

func memberName(member hujson.ObjectMember) string {
	name, _ := member.Name.Value.(hujson.Literal)
	return name.String()
}

// rewriteStrings replaces each string in value that is not a property's name.
func rewriteStrings(value *hujson.Value, rewrite func(string) string) {
	switch v := value.Value.(type) {
	case hujson.Literal:
		if v.Kind() == '"' {
			value.Value = hujson.String(rewrite(v.String()))
		}
	case *hujson.Array:
		for i := range v.Elements {
			rewriteStrings(&v.Elements[i], rewrite)
		}
	case *hujson.Object:
		for i := range v.Members {
			rewriteStrings(&v.Members[i].Value, rewrite)
		}
	}
}

// plainly rewords a type error in JSON's terms rather than Go's.
func plainly(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	want := "an object"
	switch mismatch.Type.Kind() {
	case reflect.String:
		want = "a string"
	case reflect.Bool:
		want = "true or false"
	case reflect.Slice:
		want = "an array"
	}
	text := fmt.Sprintf("%s must be %s, not a JSON %s", mismatch.Field, want, mismatch.Value)
	return errors.New(strings.TrimSpace(text))
}
