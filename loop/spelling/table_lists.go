package spelling

// This file describes the other agent-loop runners whose task lists work in ralph as they are, but whose commands
// mostly do not. The manual gives ralph's equivalents.

func claudePlugin() Runner {
	return Runner{
		Name:  "Claude Code's ralph-wiggum plugin",
		About: "Run `ralph install claude` first.",
		Spellings: []Spelling{
			note("`/ralph-loop TASK`, `/cancel-ralph`", "[`/ralph:loop TASK`](hooks.md), `/ralph:cancel`"),
			note("`--max-iterations`, `--completion-promise`",
				"The same. The promise is `DONE` unless you name another, and ralph checks the work after it"),
		},
	}
}

func snarktank() Runner {
	return Runner{
		Name: "snarktank/ralph",
		Spellings: []Spelling{
			note("`ralph.sh --tool claude 10`", "`ralph run --tasks scripts/ralph/prd.json -b claude -n 10`"),
			note("`prd.json` with `branchName`, `priority`, `passes`", "Read as it is"),
			note("`<promise>COMPLETE</promise>` after the last story",
				"The agent claims each story separately, and the loop ends when no story is open"),
			note("`prompt.md`, `CLAUDE.md` beside the script",
				"Not needed. A `prompt.md` beside the list precedes every task, so cut it down to your own rules"),
			note("`progress.txt`",
				"Name it in `prd.progress`, and ralph writes it. Lessons go into [guardrails](trust.md#guardrails)"),
			note("The skills that write a PRD; archiving when the branch changes",
				"None. `ralph plan` writes a Markdown plan from `specs/`"),
			flag("--tool").means("--backend"),
		},
	}
}

func ralphex() Runner {
	return Runner{
		Name: "umputun/ralphex",
		Spellings: []Spelling{
			note("`ralphex PLAN.md`",
				"`ralph run --tasks PLAN.md --branch NAME`. Its `### Task N:` sections and `Validation Commands` "+
					"are read"),
			note("`--plan TEXT`", "`ralph plan --goal TEXT`. At a terminal, it then asks about the agent's guesses"),
			note("The review phases, `--review`",
				"[`ralph review --fix`](morning.md#have-the-work-reviewed), or "+
					"[review cycles](trust.md#review-cycles) during the loop, which are off by default"),
			note("`--external-only`", "`ralph review -b codex`. Add `--fix` to have the findings fixed"),
			note("`-m N`, `--codex`, `--task-model opus:high`", "`-n N`, `-b codex`, `-m opus --effort high`"),
			note("`--session-timeout`, `--idle-timeout`, `--wait`",
				"`--iteration-timeout`, `--stall-timeout`; a rate limit is always waited out"),
			note("`--serve`", "No web dashboard: `ralph watch`, `ralph report --open`"),
			note("`.ralphex/`, `~/.config/ralphex/`", "Not read: `ralph.toml`, `~/.config/ralph/config.toml`"),
			note("`--worktree`", "The same; see [Workspaces](workspaces.md)"),
			note("`--base-ref REF`", "`ralph review --base REF`"),
			note("`--review-model`, moving a plan to `completed/`", "None"),
		},
	}
}

func frankbria() Runner {
	return Runner{
		Name: "frankbria/ralph-claude-code",
		Spellings: []Spelling{
			note("`ralph-enable`, `ralph-import FILE`", "`ralph init`; put the file in `specs/` and run `ralph plan`"),
			note("`ralph`, with `.ralph/fix_plan.md`",
				"`ralph run --tasks .ralph/fix_plan.md`. Boxes under `Optional` are skipped"),
			note("`.ralph/PROMPT.md`, its status block and `EXIT_SIGNAL`",
				"Name the file in `prd.prompt`, and delete the status block from it"),
			note("`--monitor`, `--status`, `--live`", "`ralph watch`, `ralph status`; output is live by default"),
			note("`--timeout 30`, in minutes", "`--iteration-timeout 30m`; a bare number is seconds"),
			note("`--allowed-tools`, `--notify`, `--sandbox docker`, `--create-pr`",
				"`--allow-tool` for each, `--notify`, `--sandbox`, `--pr`"),
			note("The circuit breaker, `--reset-circuit`",
				"[Failed attempts](trust.md#failed-attempts), `ralph reset`"),
			note("`--backup`, `--rollback`", "Always on; `ralph rollback N`"),
			note("`--calls` for each hour", "None. `--max-cost` and `--max-tokens` cap the whole loop"),
			note("GitHub issues and their queue", "[`--issue N`, `--issue-label LABEL`](github.md#issues-as-tasks)"),
			note("`.ralphrc`, continued sessions, E2B", "None"),
		},
	}
}

func ralphy() Runner {
	return Runner{
		Name: "ralphy",
		Spellings: []Spelling{
			note("`ralphy TASK`", "`ralph run TASK`"),
			note("`PRD.md`, `--prd FILE`, `--yaml FILE`, `--json FILE`", "`--tasks FILE`; `parallel_group` is read"),
			note("`--prd FOLDER`",
				"`--tasks FOLDER` takes each file as one task, which is done when all its boxes are ticked. To make "+
					"each box a task, run each file separately"),
			note("`--codex`, `--opencode`, `--cursor`, `--copilot`, `--gemini`",
				"`-b NAME`; Qwen and Droid need `--agent-command`"),
			note("Arguments after `--`", "Give each with `--agent-arg`. After `--`, they would join the prompt"),
			note("`--parallel --max-parallel 5`", "`--parallel 5`"),
			note("`--sandbox`, a light copy of the tree",
				"`parallel.setup` and `parallel.copy`; here `--sandbox` is a container"),
			note("`--fast`, `--no-commit`, `--create-pr`",
				"`--no-gate`, `--no-commit`, `--pr`, which opens one pull request for the whole loop"),
			note("`--branch-per-task --create-pr`", "[`--pr-each`](github.md#a-pull-request-for-each-task)"),
			note("`--github`", "[`--issue N` or `--issue-label LABEL`](github.md#issues-as-tasks)"),
			note("`commands`, `rules`, `never_touch`, `notifications` in `.ralphy/config.yaml`",
				"`[[gate]]`, `ralph guardrail add`, `loop.protect`, `notify.webhook`"),
			note("`--branch-per-task` by itself, `--no-merge`, `--browser`", "None"),
			flag("--prd").instead("did you mean --tasks?"),
		},
	}
}
