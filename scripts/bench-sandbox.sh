#!/bin/bash
# Usage: scripts/test-engine.sh scripts/bench-sandbox.sh RALPH [DEVCONTAINER]
#
# Times `ralph sandbox` against `docker exec` and, given its path, the reference
# devcontainer CLI (npm package @devcontainers/cli). The commands take turns, on
# one busybox image, and the medians are printed. ROUNDS sets how many turns.
#
# That CLI calls its vendor at each start, so as root the script runs itself in a
# network namespace with no route. The engine's socket is a file, and still works.
set -euo pipefail
[ $# -ge 1 ] || { echo "usage: $0 RALPH [DEVCONTAINER]" >&2; exit 2; }
if [ "$(id -u)" = 0 ] && [ -z "${BENCH_OFFLINE:-}" ]; then
	BENCH_OFFLINE=1 exec unshare --net "$0" "$@"
fi
ralph=$(realpath "$1") reference=${2:+$(realpath "$2")} rounds=${ROUNDS:-21}
work=$(mktemp -d)
project=$work/project
export RALPH_STATE_DIR=$work/state RALPH_CONFIG_DIR=$work/config RALPH_AGENT_COMMAND=true

drop() { docker ps -aq --filter "label=$1=$project" | xargs -r docker rm -f >/dev/null; }
trap 'drop devcontainer.local_folder; "$ralph" -C "$project" sandbox clean --force >/dev/null; rm -rf "$work"' EXIT
git init -q "$project"
cd "$project"
echo '{"image": "ralph-test-busybox"}' >.devcontainer.json
git add .

measure() { # NAME COMMAND...
	local start=${EPOCHREALTIME/[.,]/}
	"${@:2}" </dev/null >"$work/output" 2>&1 || { cat "$work/output" >&2; exit 1; }
	echo $((${EPOCHREALTIME/[.,]/} - start)) >>"$work/$1"
}
median() { sort -n "$work/$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }
compare() { # TITLE NAME OTHER-TITLE OTHER
	[ ! -f "$work/$4" ] || awk -v title="$1" -v ours="$(median "$2")" -v other="$3" -v theirs="$(median "$4")" \
		'BEGIN { printf "%-30s %5.0f ms   %-26s %5.0f ms   %5.2f times as fast\n", title, ours / 1000, other, theirs / 1000, theirs / ours }'
}
up() { "$reference" up --workspace-folder .; }
up_and_exec() { up && "$reference" exec --workspace-folder . true; }

measure first "$ralph" sandbox -- true
for _ in $(seq "$rounds"); do
	drop ralph.project
	measure open "$ralph" sandbox --network open -- true
	drop ralph.project
	measure new "$ralph" sandbox -- true
	if [ -n "$reference" ]; then
		drop devcontainer.local_folder
		measure up up
	fi
done
container=$(docker ps -q --filter "label=ralph.project=$project")
for _ in $(seq "$rounds"); do
	measure warm "$ralph" sandbox -- true
	measure exec docker exec "$container" true
	[ -z "$reference" ] || measure up-exec up_and_exec
done

echo "medians of $rounds, engine $(docker version -f '{{.Server.Version}}'), $(nproc) cores, load $(cut -d' ' -f1 /proc/loadavg)"
compare "warm sandbox -- true" warm "docker exec" exec
compare "warm sandbox -- true" warm "devcontainer up && exec" up-exec
compare "new container, with proxy" new "devcontainer up" up
compare "new container, --network open" open "devcontainer up" up
[ -n "$reference" ] || echo "new container: $(($(median new) / 1000)) ms with proxy, $(($(median open) / 1000)) ms with --network open"
