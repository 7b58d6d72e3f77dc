// Package control holds the verbs: everything that the command line, the MCP
// tools, the hooks and the runner can do to a loop. Each verb locks, loads the
// journal, asks package loop what to do, does it, and appends what happened.
//
// A [Project] is a work tree. [Project.Draft] turns settings and a request into
// a contract, and [Project.Start] or [Project.Resume] returns the [Loop] with
// the right to drive it. The runner drives with [Loop.Step] and [Loop.Work]. An
// agent that drives itself, or its stop hook, uses [Project.Begin] and
// [Project.Advance]. All of them end in one judgement, in judge.go:
//
//	guard → gather (examine, gates) → loop.Judge → critic → land or conclude
//
// Every other verb may be called by any process at any time.
package control
