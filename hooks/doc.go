// Package hooks is the hook driver: an agent CLI's hook payload goes in and its
// decision comes out. Each CLI's wire format is one dialect, in a file of its
// own; what ralph does about an event is the same for all of them.
//
// A hook runs at every prompt, tool call and stop of every conversation, so one
// that has no loop must answer without opening git or the configuration.
package hooks
