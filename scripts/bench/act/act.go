// Package act defines the messages and files that the benchmarks share with their stand-in agent.
package act

// Variable is the environment variable that holds an Act, as JSON.
const Variable = "BENCH_ACT"

// These are the files in an Act's Dir.
const (
	// Calls is a file with one line for each call in which the agent worked. The line holds the size of the call's
	// prompt.
	Calls = "calls"
	// Hold is the name of a file that keeps the stand-in agent's `claude linger` processes running. They exit once the
	// file is removed, so the benchmarks never have to kill a process that a runner has left behind.
	Hold = "hold"
	// Warm is the name of a file that the agent writes when its call number [WarmCall] starts. The file's time shows
	// when the loop had finished warming up.
	Warm = "warm"
	// Reviewed is a file that the agent writes when ralph calls it as the critic.
	Reviewed = "reviewed"
)

// WarmCall is the number of the agent's call from which a loop is considered warmed up. By that call, a runner has done
// each of its steps once.
const WarmCall = 2

// CostUSD is the cost in dollars that the stand-in agent reports for each call.
const CostUSD = 0.07

// Act is what the stand-in agent does on each call.
type Act struct {
	// Dir is a folder outside the project, for the agent's records.
	Dir string
	// Script is a shell script that does the agent's work. It gets the call's number in $CALL, and the prompt as its
	// input. If the script fails, the agent makes no claim. If Script is empty, the agent only rewrites work.txt.
	Script string
	// Tick names a plan file. If the work succeeds, the agent ticks the first open box in that file.
	Tick string
	// Promise is the text with which the agent claims its task. The agent makes no claim before call number ClaimFrom.
	Promise   string
	ClaimFrom int
	// Reject is a prefix of task ids. The stand-in critic rejects the claims of the tasks that have it. If Reject is
	// empty, the critic approves everything.
	Reject string
	// Echo makes the agent repeat its prompt as its final message.
	Echo bool
	// Result is the text of each tool result. Padding is the number of bytes to add to that text. Tools is the number
	// of tool calls after the first.
	Result         string
	Padding, Tools int
}
