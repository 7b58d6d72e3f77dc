// Package act is what the benchmarks and their stand-in agent tell each other.
package act

// Variable is the environment variable that holds an Act, as JSON.
const Variable = "BENCH_ACT"

// Files in an Act's Dir.
const (
	// Calls has a line for each call that did work, with the size of its prompt.
	Calls = "calls"
	// Hold keeps lingering processes alive. Once it is removed they end by themselves,
	// so that nobody has to signal a process that a runner left behind.
	Hold = "hold"
	// Warm is written as the call with the number WarmCall begins.
	Warm = "warm"
	// Reviewed is written as ralph's critic is called.
	Reviewed = "reviewed"
)

// WarmCall is the first call before which a runner has done all its work once.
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
	// Reject, if set, begins the ids of the tasks whose claims the critic rejects.
	Reject string
	// Echo makes the prompt the final message.
	Echo bool
	// Result is the text of each tool result, Padding the bytes that are added to it,
	// and Tools the number of tool calls beyond the first.
	Result         string
	Padding, Tools int
}
