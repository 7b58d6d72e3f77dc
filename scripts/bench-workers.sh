#!/bin/bash
# Usage: scripts/bench-workers.sh [WORKERS]
#
# Measures what a sandboxed loop's workers cost the host, on Linux. The containers are the local processes of the
# tests, and what runs in them is not counted. Each worker has one task, whose agent prints a line a second for a minute.
set -euo pipefail
workers=${1:-64}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Only the tests' binary has the local driver, and it acts as ralph under that name.
go test -C "$(dirname "$0")/.." -c -o "$work/ralph" ./cmd/ralph
export RALPH_STATE_DIR=$work/state RALPH_CONFIG_DIR=$work/config RALPH_NO_INHIBIT_SLEEP=1 CONTAINERS=$work/engine ROOM=1000

git init -q "$work/project"
cd "$work/project"
git config user.name Bench
git config user.email bench@example.invalid
seq -f '- [ ] Task %g' "$workers" >tasks.md
for file in $(seq "${FILES:-1000}"); do seq "$file" >"file-$file"; done
git add .
git commit -qm first

agent="touch $work/began-\$RALPH_TASK_ID; until [ -e $work/go-on ]; do echo working; sleep 1; done
touch made-\$RALPH_TASK_ID; echo '<promise>DONE</promise>'"
"$work/ralph" run --sandbox --network none --critic never --gate true --branch work \
	--tasks tasks.md --parallel "$workers" --agent-command "$agent" >"$work/output" 2>&1 &
host=$!

# cpu prints the milliseconds that ralph has used, and those of the git commands that it has run.
cpu() { awk -v tick="$(getconf CLK_TCK)" '{ print ($14 + $15) * 1000 / tick, ($16 + $17) * 1000 / tick }' "/proc/$host/stat"; }
# phase NAME prints what has been used since the last phase.
phase() {
	read -r own git < <(cpu)
	echo "$1: $((SECONDS - ${since:-began})) s; CPU of ralph $((own - ${last_own:-0})) ms, of git $((git - ${last_git:-0})) ms;" \
		"peak memory $(awk '/VmHWM/ { print int($2 / 1024) }' "/proc/$host/status") MB;" \
		"$(find "/proc/$host/fd" -mindepth 1 | wc -l) open files"
	since=$SECONDS last_own=$own last_git=$git
}
await() {
	until eval "$1"; do
		[ -d "/proc/$host" ] || { cat "$work/output" >&2; exit 1; }
		sleep 0.1
	done
}

began=$SECONDS
echo "$workers workers, $(nproc) cores, load $(cut -d' ' -f1 /proc/loadavg)"
await '[ "$(find "$work" -maxdepth 1 -name "began-*" | wc -l)" = "$workers" ]'
phase starting
sleep 60
phase working
touch "$work/go-on"
# The containers' own time would be counted once ralph has removed them, which it does after the last task.
await '[ "$(git rev-list --count --ignore-missing work ^HEAD)" -ge $((workers - 1)) ]'
phase landing
wait "$host"
