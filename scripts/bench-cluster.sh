#!/bin/bash
# Usage: scripts/test-engine.sh scripts/test-cluster.sh run scripts/bench-cluster.sh RALPH [AGENT:GATE...]
#
# Times a list of 24 tasks on 8 workers, in containers and in pods on two nodes. Each AGENT:GATE gives the seconds that
# an agent and a gate sleep, and ROUNDS how many turns the engines take. Both have set the project up before, and both
# have an image with RALPH in it. "sent" is for pods whose image lacks it. The medians are printed.
set -euo pipefail
[ $# -ge 1 ] || { echo "usage: $0 RALPH [AGENT:GATE...]" >&2; exit 2; }
ralph=$(realpath "$1") scripts=$(dirname "$(realpath "$0")") rounds=${ROUNDS:-3}
shift
work=$(mktemp -d)
export RALPH_STATE_DIR=$work/state RALPH_NO_INHIBIT_SLEEP=1 KUBECONFIG=$RALPH_TEST_CLUSTER/kubeconfig
trap '"$ralph" -C "$work/project" sandbox clean --force >/dev/null; rm -rf "$work"' EXIT

install -D "$ralph" "$work/layer/usr/local/bin/ralph"
tar -C "$work/layer" -cf "$work/layer.tar" usr/local/bin/ralph
"$scripts/test-cluster.sh" load ralph-test-bench '1 2' "$work/layer.tar" ralph-test-debian
settings() { # NAME ENGINE IMAGE
	mkdir "$work/$1"
	cat >"$work/$1/config.toml" <<-E
		[sandbox]
		enabled = true
		engine = "$2"
		[sandbox.kubernetes]
		image = "$3"
		pullPolicy = "Never"
		resources.requests = { cpu = "50m" }
	E
}
settings docker docker unused
settings pods kubernetes ralph-test-bench
settings sent kubernetes ralph-test-debian

git init -q "$work/project"
cd "$work/project"
git config user.name Bench
git config user.email bench@example.invalid
echo '{"image": "ralph-test-debian"}' >.devcontainer.json
seq -f '- [ ] Task %g' 24 >tasks.md
git add .
git commit -qm first

loop() { # NAME AGENT GATE GOAL...
	RALPH_CONFIG_DIR=$work/$1 "$ralph" run --new --critic never --gate "sleep $3" "${@:4}" \
		--agent-command "sleep $2; touch made-\$RALPH_TASK_ID; echo '<promise>DONE</promise>'" >"$work/output" 2>&1 ||
		{ cat "$work/output" >&2; exit 1; }
}
now() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }
median() { sort -n "$work/$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

echo "medians of $rounds, $(nproc) cores, load $(cut -d' ' -f1 /proc/loadavg)"
for pace in "${@:-4:2}"; do
	for _ in $(seq "$rounds"); do
		for name in ${ENGINES:-docker pods sent}; do
			loop "$name" 0 0 'Set the project up'
			start=$(now)
			loop "$name" "${pace%:*}" "${pace#*:}" --tasks tasks.md --parallel 8
			echo $(($(now) - start)) >>"$work/$name-$pace"
		done
	done
	for name in ${ENGINES:-docker pods sent}; do
		awk -v own="$(median "$name-$pace")" -v floor="$(median "docker-$pace")" -v row="$pace $name" \
			'BEGIN { printf "%s: %.1f s, %.2fx\n", row, own / 1000, own / floor }'
	done
done
echo "load $(cut -d' ' -f1 /proc/loadavg)"
