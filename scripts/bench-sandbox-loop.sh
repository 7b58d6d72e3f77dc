#!/bin/bash
# Usage: scripts/test-engine.sh scripts/bench-sandbox-loop.sh RALPH
#
# Times how long a project's second sandboxed loop takes to its first call of an agent. The project has 500 packages
# of 40 files each, and a gate that takes no time. It is held against a copy of those packages on the host, and the
# start of a container with `docker run`. The medians are printed, and ROUNDS sets how many turns they take.
set -euo pipefail
[ $# = 1 ] || { echo "usage: $0 RALPH" >&2; exit 2; }
ralph=$(realpath "$1") rounds=${ROUNDS:-7}
work=$(mktemp -d)
export RALPH_STATE_DIR=$work/state RALPH_CONFIG_DIR=$work/config RALPH_NO_INHIBIT_SLEEP=1
trap '"$ralph" -C "$work/project" sandbox clean --force >/dev/null; rm -rf "$work"' EXIT
git init -q "$work/project"
cd "$work/project"
echo '{"image": "ralph-test-debian"}' >.devcontainer.json
echo node_modules/ >.gitignore
printf '[parallel]\nsetup = "sh install.sh"\n' >ralph.toml
cat >install.sh <<'END'
text=$(seq 1000)
for package in $(seq 500); do
	mkdir -p "node_modules/p$package"
	for file in $(seq 40); do echo "$text" >"node_modules/p$package/$file.js"; done
done
END
git add .
git -c user.name=Bench -c user.email=bench@example.invalid commit -qm first
sh install.sh

now() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }
measure() { # NAME COMMAND...
	local start
	start=$(now)
	"${@:2}"
	echo $(($(now) - start)) >>"$work/$1"
}
median() { sort -n "$work/$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }
# The agent notes the time at which it is called.
loop() { # NAME
	local start
	start=$(now)
	"$ralph" run --sandbox --new --critic never --gate true --branch "b$start" Note \
		--agent-command 'date +%s%3N >called; echo "<promise>DONE</promise>"' >"$work/output" 2>&1 || { cat "$work/output" >&2; exit 1; }
	echo $(($(git show "b$start:called") - start)) >>"$work/$1"
}

loop first
for _ in $(seq "$rounds"); do
	loop later
	measure copy cp -a node_modules "$work/copied"
	rm -rf "$work/copied"
	measure start docker run --rm --network none ralph-test-debian true
done
echo "medians of $rounds, engine $(docker version -f '{{.Server.Version}}'), $(nproc) cores, load $(cut -d' ' -f1 /proc/loadavg)"
echo "to the first agent call: $(median first) ms in the first loop, $(median later) ms in a later one"
echo "copying node_modules: $(median copy) ms; starting a container: $(median start) ms"
echo "twice the copy, plus two containers: $((2 * $(median copy) + 2 * $(median start))) ms"
