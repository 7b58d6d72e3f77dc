package sandbox

import (
	"context"
	"io"

	"ralph/loop"
	"ralph/sandbox/internal/changes"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/twin"
)

// These are the hidden subcommands of `ralph sandbox`, which the host runs in a container.
const (
	// ServeCommand runs the container's end of the link, which starts all the other commands.
	ServeCommand    = "serve"
	agentCommand    = "agent"
	filesCommand    = "files"
	servicesCommand = "services"
	// PackCommand writes an archive of the files that have changed since a given time. UnpackCommand extracts such an
	// archive.
	PackCommand   = "pack"
	UnpackCommand = "unpack"
	// ProbeCommand reads TCP addresses from stdin, and prints the first that accepts a connection.
	ProbeCommand = "probe"
)

// GuestCommands lists the subcommands of `ralph sandbox` that must call [Guest].
func GuestCommands() []string {
	return []string{ServeCommand, agentCommand, filesCommand, servicesCommand, PackCommand, UnpackCommand, ProbeCommand}
}

// Guest runs one of the [GuestCommands] inside a container. The caller must cancel ctx when the process gets SIGINT or
// SIGTERM.
func Guest(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	switch command {
	case ServeCommand:
		return link.Serve(struct {
			io.ReadCloser
			io.Writer
		}{closable(stdin), stdout})
	case agentCommand:
		return serveAgent(ctx, stdin, stdout, stderr)
	case filesCommand:
		return twin.Serve(ctx, stdin, stdout)
	case servicesCommand:
		return serveServices(ctx, stdin, stdout, stderr)
	case PackCommand:
		return changes.Serve(stdin, stdout)
	case UnpackCommand:
		return changes.Unpack(stdin, "/")
	case ProbeCommand:
		return serveProbe(ctx, stdin, stdout)
	}
	return loop.Problemf("a container has no command %q", command).Fix("run `ralph sandbox --rebuild -- true`")
}
