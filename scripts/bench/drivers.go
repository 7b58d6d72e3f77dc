//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"
)

// verb is one of the calls with which an agent or a person moves a loop forward: starting it, ending an iteration, or
// completing it.
type verb int

const (
	start verb = iota
	iterate
	complete
)

// driver carries out one step of a loop, checks that the step had its effect, and returns how long it took.
type driver func(verb) time.Duration

// drive returns a benchmark that times one step of a loop, which `timed` selects. For each measurement, it starts a
// loop, runs one iteration and completes the loop. The function `connect` returns the driver that carries out these
// steps.
func drive(connect func(*project) driver, timed verb) trial {
	return func(l *lab) probe {
		p := l.gated()
		step := connect(p)
		return func() float64 {
			var walls [complete + 1]time.Duration
			for v := range complete + 1 {
				walls[v] = step(v)
				if v != complete {
					p.change()
				}
			}
			return ms(walls[timed])
		}
	}
}

func byHand(p *project) driver {
	return func(v verb) time.Duration {
		switch v {
		case start:
			return p.run("ralph", "start", prompt).saying("iteration 1 of").wall
		case iterate:
			return p.run("ralph", "iterate", "Began").saying("iteration 2 of").wall
		}
		return p.run("ralph", "complete", "Finished").saying(": accepted").wall
	}
}

func byHook(p *project) driver {
	return func(v verb) time.Duration {
		switch v {
		case start:
			return p.hook("prompt", `"prompt":"/ralph:loop `+prompt+`"`).saying("iteration 1 of").wall
		case iterate:
			return p.hook("stop", `"last_assistant_message":"Began."`).saying("iteration 2 of").wall
		}
		return p.hook("stop", `"last_assistant_message":"Finished.\n`+ralph.promise+`"`).saying("Completed").wall
	}
}

// hook runs ralph's hook for an event, in the way that Claude Code does. The parameter `fields` holds more members for
// the JSON object that the hook gets as its input.
func (p *project) hook(event, fields string) *process {
	payload := fmt.Sprintf(`{"session_id":"s","cwd":%q,%s}`, p.tree, fields)
	return p.feed(payload, "ralph", "hook", "claude", event, "--scope", "user")
}

func byMCP(p *project) driver {
	call := p.mcp()
	return func(v verb) time.Duration {
		switch v {
		case start:
			return call("tools/call", `{"name":"ralph_start","arguments":{"prompt":"`+prompt+`"}}`, `"iteration":1,`)
		case iterate:
			return call("tools/call", `{"name":"ralph_iterate","arguments":{"summary":"Began"}}`, `"iteration":2,`)
		}
		return call("tools/call", `{"name":"ralph_complete","arguments":{"summary":"Finished"}}`, `"state":"completed"`)
	}
}

const statusCall = `{"name":"ralph_status"}`

// mcpCall returns a benchmark that times one request to ralph's MCP server. The project's loop has already done the
// given number of iterations.
func mcpCall(iterations int, method, params string) trial {
	return func(l *lab) probe {
		call, want := l.history(iterations).mcp(), `"result"`
		if params == statusCall {
			want = `"state":"running"`
		}
		return func() float64 { return ms(call(method, params, want)) }
	}
}

// mcp starts `ralph mcp`, and returns a minimal client that adds almost no time. The client sends one request and
// returns how long the answer took. The answer must contain the text `want`.
func (p *project) mcp() (call func(method, params, want string) time.Duration) {
	server := p.command("ralph", "mcp")
	requests, err := server.cmd.StdinPipe()
	p.check(err)
	answers, serverEnd, err := os.Pipe()
	p.check(err)
	server.cmd.Stdout = serverEnd
	server.start()
	p.check(serverEnd.Close())
	p.cleanups = append(p.cleanups, func() { p.check(answers.Close()) })

	lines, id := bufio.NewReader(answers), 0
	call = func(method, params, want string) time.Duration {
		p.check(p.ctx.Err())
		if p.err != nil {
			return 0
		}
		id++
		p.check(answers.SetReadDeadline(time.Now().Add(time.Minute)))
		began := time.Now()
		fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		answer, err := lines.ReadString('\n')
		for err == nil && strings.Contains(answer, `"method":"notifications/`) {
			answer, err = lines.ReadString('\n')
		}
		wall := time.Since(began)
		p.check(err)
		if !strings.Contains(answer, want) {
			p.failf("no %s in the answer to %s: %s", want, params, answer)
		}
		return wall
	}
	call("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`,
		`"serverInfo"`)
	if p.err == nil {
		fmt.Fprintln(requests, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return call
}
