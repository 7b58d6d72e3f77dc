// Package control holds the verbs: everything that the command line, the MCP tools, the hooks and the runner can do
// to a loop. Each verb locks, loads the journal, asks package loop what to do, does it, and appends what happened.
//
// A [Project] is a work tree with its loops. [Project.Start] and [Loop.Restart] return a [Loop] with the right to
// drive it. The runner drives with [Loop.Step] and [Loop.Work]. An agent that drives itself, or its stop hook, uses
// [Project.Begin] and [Loop.Advance]. For all three, a task goes the one way that pipeline.go spells out.
//
// Every other verb may be called by any process at any time.
package control
