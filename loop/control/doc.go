// Package control holds everything that the command line, the MCP tools, the hooks and the runner can do to a loop. A
// typical operation takes a lock, reads the journal, asks package loop what to do, does it, and records what happened.
//
// A [Project] is a work tree with its loops. [Project.Start] and [Loop.Restart] return a [Loop] that holds the drive
// lock. The runner drives that loop with [Loop.Step] and [Loop.Work]. An agent that drives itself, or its stop hook,
// uses [Project.Begin] and [Loop.Advance]. For all three drivers, a task takes the same steps, which are in
// pipeline.go.
//
// Any process may call every other operation at any time.
package control
