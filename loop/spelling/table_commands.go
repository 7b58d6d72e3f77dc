package spelling

// This file describes the other agent-loop runners whose command lines work in ralph as they are.

func taberoajorge() Runner {
	return Runner{
		Name: "taberoajorge/ralph",
		About: "Run ralph from the `ralph/` folder that holds `prd.json`, `prompt.md` and `guardrails.md`. ralph " +
			"reads this runner's\n`ralph.toml` as it is, if you name the file with `--config`.",
		Spellings: []Spelling{
			note("`./ralph-codex.sh`, and so on",
				"`ralph --provider codex`. With no argument, `ralph` prints its help"),
			bareFlag("--provider, --model, --reasoning, --config, --max-iterations"),
			note("A number as the only argument", "The count of iterations, also after `run`, `plan` and `build`"),
			note("No `--provider`", "The first agent CLI that is installed, which need not be Codex"),
			note("`status`, `watch`", "The same"),
			note("`reset`", "Clears failed attempts, and removes the pause and done files"),
			flag("--provider, --model, --reasoning, --config, --max-iterations").andItsValue().
				on("status", "watch", "reset").
				but("It has no effect here, since the command is about the project's latest loop"),
			flag("--reasoning").means("--effort"),
			note("`.ralph-pause`, `.ralph-done`", "The same, beside the list or in the project's root"),
			note("The log files and `failure_memory.json`", "`ralph log`, and the files in `.ralph/runs/`"),
			variable("MAX_BUDGET_USD").means("limits.costUsd").
				but("It caps the whole loop here, and not each iteration"),
			variable("MAX_ITERATIONS").means("limits.iterations"),
			variable("MAX_RETRIES").means("limits.retries"),
			variable("MAX_TURNS").means("agent.maxTurns").with("claude"),
			variable("INITIAL_BACKOFF").means("network.retry"),
			variable("MAX_BACKOFF").means("network.max"),
			variable("RATE_LIMIT_WAIT").means("limits.rateLimitWait"),
			variable("GUTTER_THRESHOLD").means("limits.failures"),
			variable("POLL_INTERVAL").means("limits.pollInterval").but("It has an effect only with `--follow`"),
			variable("<BACKEND>_STALL_TIMEOUT, CODEX_STALL_TIMEOUT").means("limits.stallTimeout"),
			variable("CODEX_REASONING").means("agent.effort").with("codex"),
			variable("<BACKEND>_MODEL").means("agent.model"),
			variable("<BACKEND>_FALLBACK_MODEL").means("agent.fallback"),
			variable("PRD_FILE").instead("name the list with `--tasks`"),
			variable("PROMPT_FILE").instead("set `prd.prompt`, or give a prompt with `-f`"),
			variable("GUARDRAILS_FILE").instead("set `prd.guardrails`"),
			variable("PROGRESS_FILE").instead("set `prd.progress`"),
			variable("PRD_BACKUP").instead("set `prd.backup`"),
			note("Cursor's program, `agent`", "Run by `--provider cursor` if there is no `cursor-agent`"),
		},
	}
}

func richclement() Runner {
	return Runner{
		Name: "richclement/ralph-cli",
		About: "ralph [reads this runner's settings files](configuration.md#coming-from-ralph-cli) as they are. " +
			"What this runner calls\nguardrails are gates in ralph.",
		Spellings: []Spelling{
			note("`init`, `run`, `-p`, `-f`, `-c`, `--verbose`, `--version`, `ralph -v`", "The same"),
			bareFlag("-p, --prompt, -f, --prompt-file"),
			flag("--prompt-file").means("--file"),
			flag("--maximum-iterations").means("--max-iterations"),
			flag("--completion-response").means("--completion-promise"),
			flag("--no-stream-agent-output").means("--no-stream"),
			flag("--stream-agent-output").means("--no-stream=false"),
			flag("-V").means("--verbose"),
			flag("-v").on("run").instead("write `--verbose` for more output, or run `ralph --version`"),
			note("`-m N`", "An error: `-m` is the model, and `-n` the count of iterations"),
		},
	}
}

func copilotRalphMode() Runner {
	return Runner{
		Name: "sepehrbayat/copilot-ralph-mode",
		About: "Type `ralph` in place of both `ralph_mode.py` and `ralph-loop.sh`. `enable` and `batch-init` set up " +
			"a loop. A later\n`ralph run` with no prompt or list takes that loop over, with its flags. It runs " +
			"Copilot if Copilot is installed and\nyou have chosen no other agent.",
		Spellings: []Spelling{
			command("enable, batch-init").means("start"),
			flag("--tasks-file").means("--tasks"),
			flag("--max-iterations").on("batch-init").means("--max-iterations").
				but("It caps the whole loop here, and not each task"),
			note("No `--max-iterations`", "The limit is 20 for a prompt, and 50 or more for a list. 0 means no limit"),
			command("loop").means("run"),
			command("single, once").means("run --once"),
			command("continue").means("resume"),
			command("disable").means("cancel"),
			command("history").means("log"),
			note("`next-task`", "Sets the current task aside, as `ralph tasks skip ID` does"),
			command("check-network, network").means("doctor"),
			command("tasks list").means("tasks"),
			command("tasks show, tasks search").instead("run `ralph tasks --json`, which prints every task in full"),
			flag("--task").instead("name the task's file with `--tasks`"),
			note("`run --group NAME`, `tasks/*.md`, `tasks/_groups/`", "The same"),
			note("`status`, `resume`, `prompt`, `iterate`", "The same"),
			note("`complete OUTPUT`", "Counts as a claim whatever the output says. The gates then check the claim"),
			command("verify").instead("run `ralph iterate`, which runs the gates and moves the loop on"),
			command("validate").instead("run `ralph tasks PATH`, which shows how a list is read"),
			command("context").
				instead("run `ralph prompt` to see what the agent is told, or `ralph steer` to add to it"),
			command("memory").instead("keep lessons with `ralph guardrail`"),
			command("table").instead("have a second agent check each claim with `--critic always`"),
			command("scan").instead("give your scanner as a `--gate`, or run `ralph review`"),
			note("`--model`, `--agent`, `--auto-agents`, `--sleep`, `--allow-all`, `--allow-tool`, `--deny-tool`, "+
				"`--allow-url`, `--no-network-check`, `--network-retry`, `--network-max`, `--dry-run`, "+
				"`RALPH_MIN_ITERATIONS`", "The same, on `run`. The report lists the agents that `--auto-agents` made"),
			flag("--yolo").means("--allow-all"),
			flag("--no-allow-tools, --no-allow-paths").means("--allow-all=false"),
			flag("-v").on("loop", "single", "once", "resume", "continue").means("--verbose"),
			flag("--copilot-opts").instead("give each argument with `--agent-arg`"),
			variable("RALPH_COMPILE_CHECK_CMD").means("gate"),
			variable("RALPH_AUTO_COMMIT").means("scm.commit"),
			variable("RALPH_MAX_NETWORK_WAIT").instead("limit the whole loop with `--max-time`"),
			variable("RALPH_SKIP_CHANGE_CHECK").instead("unset it, and see `--critic` for claims that change nothing"),
			variable("RALPH_SKIP_PREFLIGHT, RALPH_SKIP_TASK_VALIDATION").
				instead("unset it, since only `ralph doctor` and `ralph tasks` make such checks"),
			variable("RALPH_KEEP_GITHUB_TOKEN").instead("unset it, and see `ralph doctor` for the login that is used"),
			note("`.github/hooks/*.sh`, with `RALPH_ITERATION` and the other variables",
				"[The same](overnight.md#lifecycle-scripts)"),
			note("`.ralph-mode-config/mcp-config.json`", "[Read as it is](configuration.md#mcp-servers)"),
			file(".ralph-mode-config/config.json").instead("move its settings to `ralph.toml`"),
		},
	}
}

func marc0der() Runner {
	return Runner{
		Name: "marc0der/ralph",
		Spellings: []Spelling{
			note("`init`, `plan`, `build`, `archive`, `clean`, `metrics`, `version`, `sandbox`, `sandbox clean`",
				"The same"),
			note("`-n`, `--iterations`, `-g`, `-m`, `-b`, `--effort`, `--push`, `--skip-push`, `--no-metrics`, "+
				"`--dry-run`, `--prompts`, `--rebuild`", "The same"),
			note("`review`", "Writes its findings to `REVIEW.md`, and adds no tasks to the plan"),
			command("fix").means("build"),
			command("auto").instead("run `ralph plan --goal TEXT && ralph build && ralph review`"),
			command("retro").instead("see `ralph guardrail`, which holds the lessons that agents record as they work"),
			flag("-e").means("--effort"),
			flag("-q, --quiet").means("--no-stream"),
			flag("--metrics").means("--no-metrics=false"),
			flag("-v").on("plan", "build", "fix", "review").means("--verbose"),
			flag("-y, --yes").on("plan", "build", "fix", "review").
				but("ralph asks no question, and gives the agent full access only with `--sandbox` or `--allow-all`"),
			flag("-p").on("init").means("--prompts"),
			flag("--config").on("init").instead("leave it out, since `ralph init` always writes `ralph.toml`"),
			flag("--resume").instead("run the same command again, or `ralph resume`"),
			flag("--force").instead("leave it out, or give the agent full access with `--allow-all`"),
			note("`specs/`, `PROGRESS.md`, `PROMPT_plan.md`, `PROMPT_build.md`, `PROMPT_review.md`", "The same"),
			note("`IMPLEMENTATION_PLAN.md`", "Each task needs a checkbox; plain bullets are not tasks"),
			file("ralph.yaml").instead("move its settings to `ralph.toml`"),
			note("`prompts/` and `config.yaml` in `RALPH_CONFIG_DIR`",
				"`PROMPT_plan.md`, `PROMPT_build.md` and `config.toml`, directly in that folder"),
			note("`build` pushes after each iteration",
				"The same, but on the default branch or a branch with no upstream only if you give `--push`"),
			note("The sandbox gets your logins, SSH keys and Docker socket",
				"It gets only [the agent's own credential](sandbox.md#credentials) and what you name with `--share`"),
		},
	}
}

func geminiExtension() Runner {
	return Runner{
		Name:  "gemini-cli-extensions/ralph",
		About: "Run `ralph install gemini` in place of `gemini extensions install`.",
		Spellings: []Spelling{
			note("`/ralph:loop TASK`, `/ralph:status`, `/ralph:cancel`", "[The same](hooks.md)"),
			note("`--max-iterations`, `--completion-promise`", "The same. ralph checks the work after a promise"),
			note("A prompt that asks for `<promise>WORD</promise>`",
				"In every kind of loop, WORD becomes the promise unless you give another"),
			note("`/ralph:help`", "`ralph start --help` lists the flags"),
		},
	}
}
