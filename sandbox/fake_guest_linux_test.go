package sandbox

import (
	"crypto/ed25519"
	"encoding/json"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"ralph/sandbox/internal/link"
)

// fakeGuest is the container's end of every link of a [fakeEngine]. It records each command and runs none, because
// ralph's own scripts change system files. A command that ends with `exit N` gives that code, and any other succeeds.
// Every port is open, and sends back what it gets.
type fakeGuest struct {
	mu       sync.Mutex
	commands []guestCommand
	// files holds what ralph's scripts read and write, by path.
	files map[string]string
	// meanwhile is called during each of the user's commands, with mu held. It may be nil.
	meanwhile func()
}

type guestCommand struct {
	link.Command
	input string
}

func (g *fakeGuest) serve(stdio net.Conn) {
	key, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	_, channels, requests, err := ssh.NewServerConn(stdio, config)
	if err != nil {
		return
	}
	go func() {
		for request := range requests {
			_ = request.Reply(true, []byte("127.0.0.1:3128"))
		}
	}()
	for offer := range channels {
		go g.answer(offer)
	}
}

func (g *fakeGuest) answer(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	go ssh.DiscardRequests(requests)
	var command guestCommand
	if json.Unmarshal(offer.ExtraData(), &command.Command) != nil {
		// This is a connection to a port, and not a command.
		_, _ = io.Copy(channel, channel)
		return
	}
	input, _ := io.ReadAll(channel)
	command.input = string(input)
	output, code := g.run(command)
	_, _ = io.WriteString(channel, output)
	_, _ = channel.SendRequest("exit", false, []byte{byte(code)})
}

func (g *fakeGuest) run(c guestCommand) (output string, code int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.commands = append(g.commands, c)
	if g.files == nil {
		g.files = map[string]string{}
	}
	const firstArgument = 4
	switch {
	case slices.Contains(c.Argv, readScript):
		return g.files[c.Argv[firstArgument]], 0
	case slices.Contains(c.Argv, writeScript):
		g.files[c.Argv[firstArgument]] = c.input
	case len(c.Argv) > firstArgument && c.Argv[1] == "-ec":
	default:
		if c.Contain && g.meanwhile != nil {
			g.meanwhile()
		}
		code, _ = exitCodeOf(c.Argv)
	}
	return "", code
}

// during has each of the user's later commands call act, which may use the guest's fields.
func (g *fakeGuest) during(act func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.meanwhile = act
}

func (g *fakeGuest) file(name string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.files[name]
}

// find returns the commands so far that have text in their arguments.
func (g *fakeGuest) find(text string) []guestCommand {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.commands), func(c guestCommand) bool {
		return !strings.Contains(strings.Join(c.Argv, " "), text)
	})
}

// hasSeen reports whether text has entered any container, in an argument, a variable or a command's input.
func (g *fakeGuest) hasSeen(text string) bool {
	return slices.ContainsFunc(g.find(""), func(c guestCommand) bool {
		return strings.Contains(strings.Join(slices.Concat(c.Argv, c.Env), " ")+c.input, text)
	})
}
