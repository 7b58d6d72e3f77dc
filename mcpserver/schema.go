package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/jsontext"
)

// Limits on the arguments of tools.
const (
	maxLongText = 100_000
	maxGates    = 20
	maxInteger  = 1e15
)

// handler joins the schema of a tool's arguments to the function that carries the tool out.
type handler struct {
	schema func() *jsonschema.Schema
	handle func(context.Context, call, mcp.CallToolRequest) (result, error)
}

// arguments is a struct into which the arguments of a tool are decoded.
type arguments interface {
	// document gives each argument its description and its limits.
	document(args properties)
}

// newHandler returns a handler that decodes a request into Args and passes them to run.
func newHandler[Args arguments](run func(context.Context, call, Args) (result, error)) handler {
	handle := func(ctx context.Context, c call, request mcp.CallToolRequest) (result, error) {
		// The arguments are encoded as JSON again before they are decoded into Args, which turns a number such as 3.0
		// into 3. JSON Schema accepts 3.0 as an integer, but encoding/json does not.
		var args Args
		if err := json.Unmarshal([]byte(jsontext.Of(request.Params.Arguments)), &args); err != nil {
			return result{}, err
		}
		return run(ctx, c, args)
	}
	return handler{schema: schemaFor[Args], handle: handle}
}

// schemaFor derives the JSON Schema of a tool's arguments from their Go type.
func schemaFor[Args arguments]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err) // Every type in arguments.go has a schema, as the test of tools/list shows.
	}
	for _, property := range schema.Properties {
		// The schema library gives pointers and slices the type ["null", TYPE]. Some model APIs reject that, so it is
		// replaced with the plain TYPE.
		if types := property.Types; len(types) > 0 {
			property.Type = types[len(types)-1]
			property.Types = nil
		}
		if property.Type == "string" {
			property.MaxLength = new(loop.MaxMessage)
		}
	}
	var args Args
	args.document(schema.Properties)
	return schema
}

// properties holds the schema of each argument of a tool, by the argument's name.
type properties map[string]*jsonschema.Schema

// describe gives the named argument its description and its constraints.
func (p properties) describe(name, description string, constraints ...constraint) {
	p[name].Description = description
	for _, constrain := range constraints {
		constrain(p[name])
	}
}

// A constraint adds to an argument's schema a limit that the argument's Go type cannot express.
type constraint func(*jsonschema.Schema)

func longText(schema *jsonschema.Schema) { schema.MaxLength = new(maxLongText) }

func notEmpty(schema *jsonschema.Schema) { schema.MinLength = new(1) }

func atLeast(least float64) constraint {
	return func(schema *jsonschema.Schema) { schema.Minimum = &least }
}

func between(least, most float64) constraint {
	return func(schema *jsonschema.Schema) { schema.Minimum, schema.Maximum = &least, &most }
}

// atMostItems returns a constraint that limits a list of strings to `most` items. The constraint also limits the length
// of each string.
func atMostItems(most int) constraint {
	return func(schema *jsonschema.Schema) {
		schema.MaxItems = &most
		schema.Items.MaxLength = new(loop.MaxMessage)
	}
}

func oneOf(values ...any) constraint {
	return func(schema *jsonschema.Schema) {
		schema.Enum = values
		schema.MaxLength = nil
	}
}

func backendNames() []any {
	var names []any
	for _, backend := range agent.Backends() {
		names = append(names, backend.Name)
	}
	return names
}
