#!/bin/bash
# Usage: scripts/test-engine.sh scripts/bench-sandbox.sh RALPH [DEVCONTAINER]
#
# Times `ralph sandbox` against `docker exec` and, given its path, the reference
# devcontainer CLI (npm package @devcontainers/cli). The commands take turns, on
# one busybox image, and the medians are printed. ROUNDS sets how many turns.
# For a Compose project, that CLI also needs Docker Compose.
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
project=$work/project compose_name=ralph-bench-$$
export RALPH_STATE_DIR=$work/state RALPH_CONFIG_DIR=$work/config RALPH_AGENT_COMMAND=true

compose_label=com.docker.compose.project.working_dir
drop() { docker ps -aq --filter "label=$1=$project" | xargs -r docker rm -f >/dev/null; }
clean() {
	drop devcontainer.local_folder
	drop $compose_label
	docker network ls -q --filter "label=com.docker.compose.project=$compose_name" | xargs -r docker network rm >/dev/null
	"$ralph" -C "$project" sandbox clean --force >/dev/null
}
trap 'clean; rm -rf "$work"' EXIT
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

# A workspace and a server that it depends on. ralph waits for the server's port, and the reference CLI does not.
clean
echo '{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/code"}' >.devcontainer.json
cat >compose.yaml <<END
name: $compose_name
services:
  app: {image: ralph-test-busybox, command: sleep infinity, volumes: [".:/code"], depends_on: [web]}
  web: {image: ralph-test-busybox, command: httpd -f, expose: [80]}
END
git add .
docker compose version >/dev/null 2>&1 || command -v docker-compose >/dev/null || reference=
measure first "$ralph" sandbox -- true
for _ in $(seq "$rounds"); do
	drop ralph.project
	measure compose "$ralph" sandbox -- true
	if [ -n "$reference" ]; then
		drop $compose_label
		measure compose-up up
	fi
done

echo "medians of $rounds, engine $(docker version -f '{{.Server.Version}}'), $(nproc) cores, load $(cut -d' ' -f1 /proc/loadavg)"
compare "warm sandbox -- true" warm "docker exec" exec
compare "warm sandbox -- true" warm "devcontainer up && exec" up-exec
compare "new container, with proxy" new "devcontainer up" up
compare "new container, --network open" open "devcontainer up" up
compare "new Compose workspace" compose "devcontainer up" compose-up
if [ -z "$reference" ]; then
	echo "new container: $(($(median new) / 1000)) ms with proxy, $(($(median open) / 1000)) ms with --network open"
	echo "new Compose workspace: $(($(median compose) / 1000)) ms"
fi
