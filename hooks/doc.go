// Package hooks drives a loop from the hooks of an agent CLI, and guards the tool calls of agents. A hook's payload
// goes in, and ralph's decision comes out. Each CLI's wire format is called a dialect. A dialect has a file of its own,
// and an entry in the table in dialect.go. What ralph does about an event is the same for every CLI.
//
// A hook runs at every prompt, tool call and stop of every conversation. So in a conversation that has no loop, a hook
// must answer without running git or reading the configuration.
package hooks
