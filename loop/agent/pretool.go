package agent

import (
	"fmt"
	"time"

	"ralph/loop/jsontext"
	"ralph/loop/proc"
)

// hookTimeout is how long a CLI waits for the pre-tool hook. It is long, so that a slow script of the user's is ended
// by ralph's own time-out and not by the CLI's.
const hookTimeout = time.Hour

// HookGroup is an entry in the hook settings of Claude Code, Codex and Gemini CLI, which share this format.
type HookGroup struct {
	Hooks []hook `json:"hooks"`
}

type hook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int64  `json:"timeout"`
}

// CommandHook returns a hook entry that runs a shell command. The time-out is written as a multiple of `unit`, which
// must be the unit that the CLI expects.
func CommandHook(command string, timeout, unit time.Duration) HookGroup {
	return HookGroup{[]hook{{Type: "command", Command: command, Timeout: int64(timeout / unit)}}}
}

// preToolCommand returns the pre-tool hook as a shell command. If the hook fails in any way, the command prints a
// reason and exits with status 2. That is the only kind of failure that makes every CLI deny the tool call.
func preToolCommand(argv []string) string {
	return proc.Quote(argv...) + " || { echo the pre-tool hook failed >&2; exit 2; }"
}

// preToolHook returns the hook entry that runs the pre-tool hook. The time-out is written as a multiple of `unit`,
// which must be the unit that the CLI expects.
func preToolHook(argv []string, unit time.Duration) HookGroup {
	return CommandHook(preToolCommand(argv), hookTimeout, unit)
}

// preToolJavaScript returns the start of a JavaScript plugin, for a CLI whose hooks cannot be shell commands. The code
// defines denial(tool, input). That function runs the pre-tool hook with input in Claude Code's format, and returns the
// reason if the hook denies the call.
func preToolJavaScript(argv []string) string {
	return fmt.Sprintf(`import { spawnSync } from "node:child_process";
function denial(tool_name, tool_input) {
  const [program, ...args] = %s;
  const input = JSON.stringify({ hook_event_name: "PreToolUse", cwd: process.cwd(), tool_name, tool_input });
  const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: "utf8" });
  if (status !== 0) return stderr || "the pre-tool hook failed";
  const reply = stdout.trim().startsWith("{") ? JSON.parse(stdout).hookSpecificOutput : undefined;
  if (reply?.permissionDecision === "deny") return reply.permissionDecisionReason || "denied by the pre-tool hook";
}
`, jsontext.Of(argv))
}
