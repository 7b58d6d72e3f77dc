// Package launch runs a loop for the command line, either in this process or in the background. It connects ralph's
// runner to the terminal, the loop's files under .ralph/runs, the user's scripts, notifications and the sandbox.
package launch

import (
	"cmp"

	"ralph/cmd/ralph/internal/console"
	"ralph/loop/control"
	"ralph/loop/folder"
	"ralph/loop/store"
	"ralph/sandbox"
)

// Host holds the console and the container driver that this process uses for the loops that it runs.
type Host struct {
	*console.Console
	// Driver makes the containers of sandboxed loops. If it is nil, the settings choose the engine.
	Driver sandbox.Driver
}

// Project is an open project. Each event that this process adds to the journal of one of its loops is also passed to
// the observers, which report the event to the user.
type Project struct {
	*control.Project
	host      Host
	observers *observers
}

// Open opens the project that holds dir, or the current folder if dir is empty. The caller must close it.
func (h Host) Open(dir string) (*Project, error) {
	p := &Project{host: h, observers: &observers{console: h.Console}}
	opened, err := control.Open(cmp.Or(dir, "."), control.Options{
		Options:        store.Options{Getenv: h.Getenv, Log: h.Logger(), OnEvent: p.observers.onEvent},
		OnAgent:        p.observers.onAgent,
		OpenSandbox:    p.attachForErrand,
		OpenContainers: p.openContainers,
	})
	if err != nil {
		return nil, err
	}
	p.Project = opened
	p.observers.project = opened
	return p, nil
}

// InContainer reports whether ralph itself runs in a container.
func (h Host) InContainer() bool {
	return h.Getenv("DEVCONTAINER") == "true" || folder.Exists("/.dockerenv") || folder.Exists("/run/.containerenv")
}
