//go:build unix

package main

import (
	"time"

	"ralph/scripts/bench/act"
)

// These say how often a benchmark is repeated. Use `many` if one measurement takes milliseconds, `some` if it takes
// about a second, and `few` if it takes many seconds.
const (
	many = 101
	some = 7
	few  = 3
)

const (
	gitStatus = "git status --porcelain"
	gitCommit = "git add -A; git commit -qm Work"

	// never is the setting that switches the critic off. The benchmarks that compare ralph with other runners use it,
	// because those runners have no critic.
	never = "never"
	// slow is how long each test file takes in the benchmarks that measure proof with slow tests.
	slow = 100 * time.Millisecond
)

// rows returns all the benchmarks, in the order in which the table of results lists them.
func rows() []row {
	var (
		version = side{name: "`version`", trial: startUp(ralph)}
		looked  = side{name: "gate, `git status`", trial: script(gate + "; " + gitStatus)}
		landed  = side{name: "gate, `git add`, `git commit`", trial: script(gate + "; " + gitCommit)}

		bare       = shellLoop("shell loop", ":")
		looking    = shellLoop("shell loop with `git status`", gitStatus)
		committing = shellLoop("shell loop with gate, `git add`, `git commit`", gate+"; "+gitCommit)

		plainSmall  = job{iterations: 50, act: act.Act{ClaimFrom: 50}, critic: never}
		plainLarge  = job{iterations: 50, act: act.Act{ClaimFrom: 50}, critic: never, files: large}
		commitSmall = job{iterations: 50, tasks: 50, test: green, commit: true, critic: never}
		commitLarge = job{iterations: 50, tasks: 50, test: green, commit: true, critic: never, files: large}
		reviewed    = job{iterations: 50, tasks: 50, test: green, commit: true}
		flood       = job{iterations: 1, test: green, critic: never, act: act.Act{Tools: 41_700, Padding: 4096}}
		longLine    = job{iterations: 1, test: green, critic: never, act: act.Act{Padding: 20e6}}

		steadySmall = by(steadyTask(commitSmall), committing)
		steadyLarge = by(steadyTask(commitLarge), committing)

		serial = side{name: "serial", trial: parallel(independent(24), 1)}
	)
	return []row{
		queueRow("queue", "16 tasks of 4 s, a gate of 2 s, 8 workers", shift{tasks: independent(16)}, 8, sooner(5.5)),
		queueRow("queue-proof", "The same, with new tests and a critic",
			shift{tasks: independent(16), proven: true}, 8, target{}),
		queueRow("queue-red", "One task in eight breaks the gate beside another",
			shift{tasks: independent(16), breaksEvery: 8}, 8, sooner(3.5)),
		queueRow("queue-64", "64 tasks, 16 workers", shift{tasks: independent(64)}, 16, sooner(10)),
		queueRow("queue-graph", "32 tasks with random dependencies, 8 workers",
			shift{tasks: randomGraph(32, 1)}, 8, within(1.25)),

		{name: "version", what: "`version`", unit: "ms", rounds: many, ralph: version.trial,
			floor: side{name: "`sh -c :`", trial: script(":")}, others: each(startUp, ralphCLI, ralphex)},
		{name: "status-10", what: "`status` after 10 iterations", unit: "ms", rounds: many,
			ralph: after(10, "status"), floor: version, target: within(1.3)},
		{name: "status-10k", what: "`status` after 10,000", unit: "ms", rounds: many,
			ralph: after(10_000, "status"), floor: version, target: within(1.3)},
		{name: "hook-idle", what: "`hook` before a tool, no loop", unit: "ms", rounds: many,
			ralph: idleHook(false), floor: version, target: within(1.2)},
		{name: "hook-ended", what: "The same, after a loop has ended", unit: "ms", rounds: many,
			ralph: idleHook(true), floor: version, target: within(1.2)},
		{name: "mcp-status", what: "`ralph_status` over stdio", unit: "ms", rounds: 10 * many,
			ralph: mcpCall(10, "tools/call", statusCall), floor: side{name: "`ping`", trial: mcpCall(10, "ping", "{}")},
			target: atMost(1)},
		{name: "mcp-status-10k", what: "The same after 10,000 iterations", unit: "ms", rounds: 10 * many,
			ralph: mcpCall(10_000, "tools/call", statusCall),
			floor: side{name: "`ping`", trial: mcpCall(10, "ping", "{}")}, target: atMost(1)},

		{name: "iteration-small", what: "An iteration, no gate or commit", unit: "ms", rounds: some,
			ralph: iteration(plainSmall)(ralph), floor: by(iteration(plainSmall), looking),
			others: each(iteration(plainSmall), bare, ralphCLI, ralphex)},
		{name: "iteration-large", what: "The same in 50,000 files", unit: "ms", rounds: few,
			ralph: iteration(plainLarge)(ralph), floor: by(iteration(plainLarge), looking),
			others: each(iteration(plainLarge), bare, ralphCLI, ralphex)},
		{name: "commit-small", what: "A task: agent, gate, tick, commit", unit: "ms", rounds: some,
			ralph: iteration(commitSmall)(ralph), floor: by(iteration(commitSmall), committing),
			others: each(iteration(commitSmall), ralphCLI)},
		{name: "commit-large", what: "The same in 50,000 files", unit: "ms", rounds: few,
			ralph: iteration(commitLarge)(ralph), floor: by(iteration(commitLarge), committing),
			others: each(iteration(commitLarge), ralphCLI)},

		{name: "task-small", what: "A task in place, after the first", unit: "ms", rounds: some,
			ralph: steadyTask(commitSmall, "--in-place")(ralph), floor: steadySmall, target: atMost(50)},
		{name: "task-small-worktree", what: "The same in a worktree", unit: "ms", rounds: some,
			ralph: steadyTask(commitSmall, "--worktree")(ralph), floor: steadySmall, target: atMost(50)},
		{name: "task-small-critic", what: "In place, with the critic's call", unit: "ms", rounds: some,
			ralph: steadyTask(reviewed, "--in-place")(ralph), floor: steadySmall},
		{name: "task-large", what: "A task in place, in 50,000 files", unit: "ms", rounds: few,
			ralph: steadyTask(commitLarge, "--in-place")(ralph), floor: steadyLarge, target: within(3)},
		{name: "task-large-worktree", what: "The same in a worktree", unit: "ms", rounds: few,
			ralph: steadyTask(commitLarge, "--worktree")(ralph), floor: steadyLarge, target: within(3)},
		{name: "worktree-ready", what: "A worktree with 30,000 ignored files", unit: "ms", rounds: few,
			ralph: untilFirst(firstGate), floor: side{name: "`cp -a`", trial: plainCopy}, target: within(1)},
		{name: "worktree-first-turn", what: "The gates' worktree, and then the agent's", unit: "ms", rounds: few,
			ralph: untilFirst(act.Calls), floor: side{name: "`cp -a`", trial: plainCopy}},
		{name: "workers-memory", what: "Peak memory of 64 workers, 10,000 tasks", unit: "MB", rounds: 1,
			ralph: crowdMemory(10_000), floor: side{name: "1,000 tasks", trial: crowdMemory(1000)},
			target: within(1.25)},

		proofRow("proof-go", "Gate and proof: 100 files of 0.1 s, go test", goSuite(), slow, within(1.25)),
		proofRow("proof-node", "The same with node:test", nodeSuite(), slow, within(1.25)),
		proofRow("proof-pytest", "The same with pytest", pytestSuite(), slow, within(1.25)),
		proofRow("proof-go-trivial", "100 files that take no time, go test", goSuite(), 0, target{}),
		proofRow("proof-node-trivial", "The same with node:test", nodeSuite(), 0, target{}),
		proofRow("proof-pytest-trivial", "The same with pytest", pytestSuite(), 0, target{}),

		{name: "stream-quiet", what: "200 MB of stream, `--no-stream`", unit: "MB/s", rounds: few,
			ralph: throughput(flood, "--no-stream")(ralph), floor: by(throughput(flood), bare), target: atLeast(300)},
		{name: "stream-quiet-memory", what: "Its peak memory", unit: "MB", rounds: few,
			ralph: memory(flood, "--no-stream")(ralph), floor: by(memory(flood), bare), target: atMost(30)},
		{name: "stream-live", what: "200 MB of stream, rendered", unit: "MB/s", rounds: few,
			ralph: throughput(flood)(ralph), floor: by(throughput(flood), bare), target: atLeast(200),
			others: each(throughput(flood), ralphCLI, ralphex)},
		{name: "stream-live-memory", what: "Its peak memory", unit: "MB", rounds: few,
			ralph: memory(flood)(ralph), floor: by(memory(flood), bare), target: atMost(30),
			others: each(memory(flood), ralphCLI, ralphex)},
		{name: "line", what: "One line of 20 MB", unit: "ms", rounds: some,
			ralph: iteration(longLine)(ralph), floor: by(iteration(longLine), bare),
			others: each(iteration(longLine), ralphCLI, ralphex)},
		{name: "line-memory", what: "Its peak memory", unit: "MB", rounds: few,
			ralph: memory(longLine)(ralph), floor: by(memory(longLine), bare),
			others: each(memory(longLine), ralphCLI, ralphex)},

		{name: "undo", what: "Undoing an illegal edit, 10 tasks", unit: "ms", rounds: some, ralph: undo(10),
			target: atMost(100)},
		{name: "undo-1k", what: "The same, 1,000 tasks", unit: "ms", rounds: some, ralph: undo(1000),
			target: atMost(100)},
		{name: "tasks-100", what: "`tasks`, 100 tasks", unit: "ms", rounds: many, ralph: listTasks(100),
			floor: version},
		{name: "tasks-1k", what: "`tasks`, 1,000", unit: "ms", rounds: some,
			ralph: listTasks(1000), floor: side{name: "100 tasks", trial: listTasks(100)}, target: within(12)},
		{name: "tasks-10k", what: "`tasks`, 10,000", unit: "ms", rounds: some,
			ralph: listTasks(10_000), floor: side{name: "1,000 tasks", trial: listTasks(1000)}, target: within(12)},
		{name: "prompt", what: "The prompt at task 500 of 1,000", unit: "bytes", rounds: 1,
			ralph: promptSize(1000), floor: side{name: "task 5 of 10", trial: promptSize(10)}, target: within(1.2)},

		{name: "report", what: "`report`, 10,000 iterations", unit: "ms", rounds: some,
			ralph: after(10_000, "report"), floor: side{name: "10 iterations", trial: after(10, "report")},
			target: atMost(1000)},
		{name: "report-html", what: "`report --html`, likewise", unit: "ms", rounds: some,
			ralph: after(10_000, "report", "--html"),
			floor: side{name: "10 iterations", trial: after(10, "report", "--html")}, target: atMost(1000)},
		{name: "metrics", what: "`metrics`, likewise", unit: "ms", rounds: some,
			ralph: after(10_000, "metrics"), floor: side{name: "10 iterations", trial: after(10, "metrics")},
			target: atMost(1000)},
		{name: "log", what: "`log`, likewise", unit: "ms", rounds: some,
			ralph: after(10_000, "log"), floor: side{name: "10 iterations", trial: after(10, "log")}},

		{name: "hand-start", what: "`start`", unit: "ms", rounds: 3 * some, ralph: drive(byHand, start), floor: looked},
		{name: "hand-iterate", what: "`iterate`", unit: "ms", rounds: 3 * some, ralph: drive(byHand, iterate),
			floor: looked},
		{name: "hand-complete", what: "`complete`", unit: "ms", rounds: 3 * some, ralph: drive(byHand, complete),
			floor: landed},
		{name: "mcp-start", what: "`ralph_start`", unit: "ms", rounds: 3 * some, ralph: drive(byMCP, start),
			floor: looked},
		{name: "mcp-iterate", what: "`ralph_iterate`", unit: "ms", rounds: 3 * some, ralph: drive(byMCP, iterate),
			floor: looked},
		{name: "mcp-complete", what: "`ralph_complete`", unit: "ms", rounds: 3 * some, ralph: drive(byMCP, complete),
			floor: landed},
		{name: "hook-start", what: "The hook, on `/ralph:loop`", unit: "ms", rounds: 3 * some,
			ralph: drive(byHook, start), floor: looked},
		{name: "hook-iterate", what: "The stop hook, no claim", unit: "ms", rounds: 3 * some,
			ralph: drive(byHook, iterate), floor: looked},
		{name: "hook-complete", what: "The stop hook, a claim", unit: "ms", rounds: 3 * some,
			ralph: drive(byHook, complete), floor: landed},

		{name: "parallel-4", what: "24 tasks of 2 s, `--parallel 4`", unit: "s", rounds: 1,
			ralph: parallel(independent(24), 4), floor: serial, target: sooner(3.5)},
		{name: "parallel-8", what: "The same, `--parallel 8`", unit: "s", rounds: 1,
			ralph: parallel(independent(24), 8), floor: serial, target: sooner(6)},
		{name: "diamond", what: "One task, then four, then one", unit: "s", rounds: few,
			ralph: parallel(diamond(4), 4), floor: side{name: "critical path", trial: inTurn(3)}, target: within(1.2)},

		sandboxRow("sandbox-warm", "warm sandbox -- true", side{name: "docker exec"}, within(1.25)),
		sandboxRow("sandbox-warm-reference", "warm sandbox -- true",
			side{name: "devcontainer up && exec", needs: devcontainer}, sooner(10)),
		sandboxRow("sandbox-new", "new container, with proxy", side{name: "devcontainer up", needs: devcontainer},
			within(1)),
		sandboxRow("sandbox-new-open", "new container, --network open",
			side{name: "devcontainer up", needs: devcontainer}, sooner(2)),
		sandboxRow("sandbox-compose", "new Compose workspace",
			side{name: "devcontainer up", needs: devcontainer}, within(1)),
	}
}

// by returns a comparison of ralph with the runner r, which may be a shell loop. The function `take` builds the
// benchmark for that runner.
func by(take func(runner) trial, r runner) side {
	s := side{name: r.name, trial: take(r)}
	if r.version != "" {
		s.needs = r.name
	}
	return s
}

func each(take func(runner) trial, runners ...runner) (sides []side) {
	for _, r := range runners {
		sides = append(sides, by(take, r))
	}
	return sides
}
