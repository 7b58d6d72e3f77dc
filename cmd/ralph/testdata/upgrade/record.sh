#!/bin/sh
# Usage: record.sh RALPH FOLDER NAME...
#
# Plays each named scene with a released ralph, and saves the project and the state that it leaves as
# FOLDER/NAME.tar.gz. In an archive, @WORK@ stands for the folder that holds both, and @PROJECT@ for
# the name of the project's state folder. It needs Linux, and the sandbox scenes need scripts/test-engine.sh.
set -eu
ralph=$(realpath "$1")
out=$(realpath "$2")
shift 2

# The agent does half of each task that is named in ~/slow, and then waits to be ended.
write_agent() {
	cat >"$1" <<-'END'
		cat >/dev/null
		echo first >"$RALPH_TASK_ID.first"
		case " $(cat ~/slow 2>/dev/null) " in *" $RALPH_TASK_ID "*)
			echo $$ >~/at."$RALPH_TASK_ID"
			exec sleep 600
		esac
		[ "$RALPH_TASK_ID" != "$(cat ~/hard 2>/dev/null)" ] || touch broken
		[ "$RALPH_TASK_ID" != "$(cat ~/unfinished 2>/dev/null)" ] || exit 0
		echo second >"$RALPH_TASK_ID.second"
		echo '<promise>DONE</promise>'
	END
}

make_project() {
	git init -q -b main --template=
	printf -- '- [ ] %s\n' 'T1 One' 'T2 Two' 'T3 Three' >todo.md
	echo 'test -f answer.second' >check.sh
	echo committed >notes.txt
	git add -A
	git commit -qm start
	echo uncommitted >>notes.txt
	echo untracked >mine.txt
}

await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }

exits() {
	want=$1
	shift
	code=0
	"$@" || code=$?
	[ "$code" = "$want" ]
}

list='--tasks todo.md'
gate='--gate=test ! -e broken'
agent='--agent-command=sh ~/agent.sh'

# begin WORKERS TASK... starts a loop, and returns when T1 has landed and the tasks are half done.
begin() {
	workers=$1
	shift
	echo "$*" >~/slow
	ralph run $list "$gate" "$agent" --parallel "$workers" &
	runner=$!
	await test -f T1.second
	for task; do await test -s ~/at."$task"; done
}

cancel() {
	ralph cancel
	wait "$runner" || true
}

crash() {
	kill -9 "$runner"
	wait "$runner" || true
	kill $(cat ~/at.*)
}

hook() { printf '{"session_id":"a","cwd":"%s",%s}' "$PWD" "$2" | ralph hook claude "$1" --scope user; }

serial_finished() {
	ralph guardrail add 'Count from one' --trigger 'When counting'
	ralph run $list "$gate" "$agent"
}

serial_blocked() {
	echo T2 >~/hard
	exits 3 ralph run $list "$gate" "$agent"
}

# The file of settings is named only by a flag, which the loop has to remember.
serial_limit() {
	echo T2 >~/unfinished
	printf '[hooks]\npre-iteration = "touch ~/before.$RALPH_ITERATION"\n' >../settings.toml
	exits 1 ralph run $list "$gate" "$agent" -n 2 --config "$WORK/settings.toml"
}

serial_cancelled() {
	begin 1 T2
	cancel
}

serial_killed() {
	begin 1 T2
	crash
}

# The journal grows long enough to get a snapshot.
serial_long() {
	seq -f '- [ ] T%g More' 4 30 >>todo.md
	git commit -qm 'more tasks' todo.md
	exits 1 ralph run $list "$gate" "$agent" -n 28
}

parallel_finished() { ralph run $list "$gate" "$agent" --parallel 2; }

parallel_cancelled() {
	begin 2 T2 T3
	cancel
}

parallel_killed() {
	begin 2 T2 T3
	crash
}

self_running() {
	ralph start 'Write the answer' --gate 'sh check.sh' --max-time 0
	echo first >answer.first
	ralph iterate 'wrote the first half'
}

self_finished() {
	self_running
	echo second >answer.second
	ralph complete 'feat: write the answer'
}

hook_running() {
	hook prompt '"prompt":"/ralph:loop Write the answer --gate \"sh check.sh\" --max-time 0"'
	echo first >answer.first
	hook stop '"last_assistant_message":"Half of it is written."'
}

hook_finished() {
	hook_running
	echo second >answer.second
	hook stop '"last_assistant_message":"feat: write the answer\n<promise>DONE</promise>"'
}

sandboxed() {
	echo '{"image": "ralph-test-debian"}' >.devcontainer.json
	[ -e agent.sh ] || write_agent agent.sh
	git add .devcontainer.json agent.sh
	git commit -qm 'add a container'
	code=$1
	shift
	export DOCKER_HOST="$ENGINE"
	exits "$code" ralph run $list "$gate" --agent-command 'sh agent.sh' --sandbox --network none --branch work "$@"
	ralph sandbox clean --force
}

sandbox_finished() { sandboxed 0; }

sandbox_limit() { sandboxed 1 -n 1; }

# The loop ends with half of T2 done. Its agent is a file of the project, and so also does the rest after an upgrade.
sandbox_half() {
	cat >agent.sh <<-'END'
		cat >/dev/null
		[ "$RALPH_ROLE" != critic ] || { echo '<verdict>APPROVED</verdict>'; exit; }
		[ "$RALPH_ITERATION" != 2 ] || { echo first >T2.first; exit; }
		echo second >"$RALPH_TASK_ID.second"
		echo '<promise>DONE</promise>'
	END
	sandboxed 1 -n 2
}

# A snapshot counts the journal's bytes, and the placeholder has made its first event shorter.
move_offset() {
	placeholder=@WORK@
	offset=$(sed 's/^{"version":[0-9]*,"offset":\([0-9]*\),.*/\1/' "$1")
	sed -i "s/\"offset\":$offset,/\"offset\":$((offset - ${#WORK} + ${#placeholder})),/" "$1"
}

# Checkpoints are objects that no ref reaches, so the pack keeps those too.
save() {
	git repack -qadkn
	cd "$WORK"
	rm -rf home bin
	name=$(ls state/projects)
	grep -rlI -e "$WORK" -e "$name" . | xargs sed -i "s|$WORK|@WORK@|g; s|$name|@PROJECT@|g"
	mv "state/projects/$name" state/projects/@PROJECT@
	find state -name snapshot.json | while read -r snapshot; do move_offset "$snapshot"; done
	if grep -rl "$WORK" .; then exit 1; fi
	tar --sort=name --owner=0 --group=0 --numeric-owner -cf - -- * | gzip -9n >"$1"
}

if [ -n "${WORK:-}" ]; then
	cd "$WORK/p"
	git config --global user.name test
	git config --global user.email test@example.invalid
	write_agent ~/agent.sh
	make_project
	"$1"
	save "$out/$1.tar.gz"
	exit
fi

for scene; do
	work=$(realpath "$(mktemp -d)")
	mkdir "$work/home" "$work/bin" "$work/p"
	ln -s "$ralph" "$work/bin/ralph"
	env -i WORK="$work" HOME="$work/home" PATH="$work/bin:/usr/bin:/bin" RALPH_STATE_DIR="$work/state" \
		RALPH_NO_INHIBIT_SLEEP=1 GIT_CONFIG_NOSYSTEM=1 DOCKER_HOST="unix://$work/no-engine.sock" \
		ENGINE="${RALPH_TEST_ENGINE:-unix://$work/no-engine.sock}" sh "$0" "$ralph" "$out" "$scene" </dev/null
	rm -rf "$work"
done
