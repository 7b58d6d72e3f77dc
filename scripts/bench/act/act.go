// Package act defines the messages and files that the benchmarks share with their stand-in agent.
package act

// Variable is the environment variable that holds an Act, as JSON.
const Variable = "BENCH_ACT"

// These are the files in an Act's Dir.
const (
	// Calls has a line for each call that did work, with the size of its prompt.
	Calls = "calls"
	// Hold is a file that keeps lingering processes alive. They end by themselves once it is removed, so the benchmarks
	// never have to signal a process that a runner left behind.
	Hold = "hold"
	// Warm is written as the call with the number WarmCall begins.
	Warm = "warm"
	// Reviewed is written as ralph's critic is called.
	Reviewed = "reviewed"
)

// WarmCall is the first call of the agent at which a runner has done each of its steps once.
const WarmCall = 2

// CostUSD is what each call says that it cost.
const CostUSD = 0.07

// Act is what the stand-in agent does on each call.
type Act struct {
	// Dir is a folder outside the project, for the agent's records.
	Dir string
	// Script is the work, run by sh with the call's number in $CALL and the prompt as its input.
	// If it fails, the agent makes no claim. With no script the agent rewrites work.txt.
	Script string
	// Tick names a plan whose first open box the agent ticks after good work.
	Tick string
	// Promise is the claim, which is made from call ClaimFrom on.
	Promise   string
	ClaimFrom int
	// Reject makes the critic reject every task whose id starts with it. If it is empty, the critic approves
	// everything.
	Reject string
	// Echo makes the prompt the final message.
	Echo bool
	// Result is the text of each tool result. Padding is the number of bytes to add to that text. Tools is the number
	// of tool calls after the first.
	Result         string
	Padding, Tools int
}
