#!/bin/sh
# Usage: scripts/test-engine.sh scripts/test-cluster.sh run COMMAND...
#
# Runs COMMAND with a real Kubernetes of three nodes, and stops that after. RALPH_TEST_CLUSTER names a folder that
# holds its kubeconfig, and bin/kubectl. Each node has the image ralph-test-debian.
#
# Kubernetes leaves it to a network plugin to enforce a NetworkPolicy, and this cluster has none. On node1 and node2 a
# firewall rule stands in for one. node3 has no such rule, and has the taint "leaky".
#
# These work on the cluster that RALPH_TEST_CLUSTER names:
#
#   test-cluster.sh load NAME NODES LAYER.tar [BASE]   make an image on the nodes, such as "1 2"
#   test-cluster.sh on NODE COMMAND...                 run a command on a node
#   test-cluster.sh kill NODE                          end a node and all that runs on it
#   test-cluster.sh start | stop                       make the cluster in that folder, or remove it
#
# It needs root, Debian, cgroup v1 and micromamba, and fetches the rest into ${RALPH_TEST_CACHE:-~/.cache/ralph-test}.
# The cluster has its own network, mount, PID and cgroup namespaces, and no route out. Outside them there is only its
# folder, one loopback port and a cgroup subtree.
set -eu
self=$(realpath "$0")
export RALPH_TEST_CACHE="${RALPH_TEST_CACHE:-$HOME/.cache/ralph-test}"
tools=$RALPH_TEST_CACHE/kubernetes
callers_path=$PATH
PATH=$tools/bin:$PATH:/usr/sbin:/sbin
api=10.200.0.1
nodes='1 2 3'

# obstacle prints why this machine cannot run the cluster, if it cannot.
obstacle() {
	if [ "$(id -u)" != 0 ]; then
		echo "it needs root"
	elif [ ! -d /sys/fs/cgroup/memory ]; then
		echo "it needs Linux with cgroup v1"
	elif [ ! -x "$tools/bin/kubelet" ] && ! command -v micromamba >/dev/null; then
		echo "it needs micromamba, to install Kubernetes"
	elif [ ! -f "$RALPH_TEST_CACHE/debian.tar" ] || ! command -v containerd >/dev/null; then
		echo "it needs containerd and the images of scripts/test-engine.sh"
	fi
}

install_tools() {
	[ ! -x "$tools/deb/usr/lib/cni/bridge" ] || return 0
	rm -rf "$tools"
	micromamba create -q -y -p "$tools" -c conda-forge \
		kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd socat openssl >&2
	(cd "$tools" && apt-get -qq -o APT::Sandbox::User=root download containernetworking-plugins &&
		dpkg -x containernetworking-plugins_*.deb deb)
}

# await COMMAND... repeats COMMAND until it succeeds, for two minutes at most.
await() {
	limit=$(($(date +%s) + 120))
	until "$@" >/dev/null 2>&1; do
		if [ "$(date +%s)" -gt "$limit" ] || [ -e "$dir/failed" ]; then
			tail -n 5 "$dir"/*.log >&2
			echo "test-cluster: gave up on: $*" >&2
			exit 1
		fi
		sleep 0.2
	done
}

# daemon NAME COMMAND... runs COMMAND in the background, and notes it if that ends.
daemon() {
	log=$1
	shift
	{ "$@" || true; echo "$log" >>"$dir/failed"; } >"$dir/$log.log" 2>&1 &
}

# cgroups prints this process's folder in each hierarchy.
cgroups() {
	while IFS=: read -r _ name path; do
		name=${name#name=}
		[ ! -d "/sys/fs/cgroup/${name:-unified}" ] || echo "/sys/fs/cgroup/${name:-unified}${path%/}"
	done </proc/self/cgroup
}

# descend NAME moves this process into a new child of each of its cgroups, so that their limits still hold.
descend() {
	for parent in $(cgroups); do
		mkdir "$parent/$1" || return
		echo "$parent/$1"
		[ ! -f "$parent/cpuset.mems" ] || for f in cpus mems; do cat "$parent/cpuset.$f" >"$parent/$1/cpuset.$f"; done
		echo 0 >"$parent/$1/cgroup.procs" || return
	done
}

# confine shows a new cgroup namespace its own subtree alone, and makes the kernel's settings read-only.
confine() {
	trap 'echo setup >>"$dir/failed"' EXIT
	umount -l /sys
	mount -t sysfs -o ro none /sys
	mount -t tmpfs none /sys/fs/cgroup
	while IFS=: read -r _ name _; do
		at=/sys/fs/cgroup/${name#name=}
		case $name in
		'') mkdir "${at}unified" && mount -t cgroup2 none "${at}unified" ;;
		name=*) mkdir "$at" && mount -t cgroup -o "none,$name" none "$at" ;;
		*) mkdir "$at" && mount -t cgroup -o "$name" none "$at" ;;
		esac
	done </proc/self/cgroup
	for at in kernel vm fs; do mount --bind -o ro "/proc/sys/$at" "/proc/sys/$at"; done
	for at in /run /var/lib /var/log; do mount -t tmpfs none "$at"; done
	ip link set lo up
	echo 1 >/proc/sys/net/ipv4/ip_forward # this namespace's own
}

kubeconfig() {
	cat <<-E
		{"apiVersion":"v1","kind":"Config","current-context":"test",
		"contexts":[{"name":"test","context":{"cluster":"test","user":"admin"}}],
		"clusters":[{"name":"test","cluster":{"server":"https://$1","certificate-authority":"$dir/cert"}}],
		"users":[{"name":"admin","user":{"client-certificate":"$dir/cert","client-key":"$dir/key"}}]}
	E
}

# control is PID 1 of the whole cluster: when it ends, the kernel ends the rest.
control() {
	confine
	ip link add nodes type bridge
	ip addr add $api/24 dev nodes
	ip link set nodes up
	daemon etcd etcd --data-dir /run/etcd --logger zap
	daemon apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $api \
		--tls-cert-file "$dir/cert" --tls-private-key-file "$dir/key" --client-ca-file "$dir/cert" \
		--kubelet-client-certificate "$dir/cert" --kubelet-client-key "$dir/key" \
		--kubelet-preferred-address-types InternalIP --service-account-issuer https://test \
		--service-account-key-file "$dir/cert" --service-account-signing-key-file "$dir/key" \
		--service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC
	daemon relay socat -b 65536 "UNIX-LISTEN:$dir/api.sock,fork,backlog=128" TCP:$api:6443,nodelay
	config=$dir/inside
	await kubectl get --raw /readyz
	daemon controllers kube-controller-manager --kubeconfig "$config" --leader-elect=false --secure-port 0 \
		--service-account-private-key-file "$dir/key" --root-ca-file "$dir/cert" --flex-volume-plugin-dir /run/flex
	daemon scheduler kube-scheduler --kubeconfig "$config" --leader-elect=false --secure-port 0
	for n in $nodes; do
		ip netns add "node$n"
		ip link add "node$n" master nodes up type veth peer eth0 netns "node$n"
		ip route add "10.244.$n.0/24" via "10.200.0.1$n"
		(descend "node$n" >/dev/null &&
			exec nsenter "--net=/run/netns/node$n" \
				unshare --mount --uts --cgroup --pid --fork --kill-child --mount-proc "$self" _node "$n") &
		echo $! >"$dir/node$n.pid"
	done
	wait
}

node() {
	confine
	home=$dir/node$1
	mkdir -p "$home/cni" "$home/containerd"
	hostname "node$1"
	ip addr add "10.200.0.1$1/24" dev eth0
	ip link set eth0 up
	ip route add default via $api
	mount --make-rshared /
	taints='[{key: leaky, effect: NoSchedule}]'
	if [ "$1" != 3 ]; then
		taints='[]'
		# A real plugin cuts off only the pods that a policy selects. This cuts off all.
		iptables -A FORWARD -i pods -j DROP
	fi
	# The kubelet insists on these values. It gets files that say so, and the kernel keeps its own.
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		file=$(mktemp -p /run)
		echo "${setting#*=}" >"$file"
		mount --bind "$file" "/proc/sys/${setting%=*}"
	done
	cat >"$home/cni/pods.conflist" <<-E
		{"cniVersion":"1.0.0","name":"pods","plugins":[{"type":"bridge","bridge":"pods","isDefaultGateway":true,
		"ipam":{"type":"host-local","subnet":"10.244.$1.0/24"}}]}
	E
	cat >"$home/containerd.toml" <<-E
		version = 2
		root = "$home/containerd"
		disabled_plugins = ["io.containerd.internal.v1.opt"]
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "docker.io/library/pause:latest"
		restrict_oom_score_adj = true
		cni = { bin_dir = "$tools/deb/usr/lib/cni", conf_dir = "$home/cni" }
	E
	cat >"$home/kubelet.yaml" <<-E
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: {x509: {clientCAFile: "$dir/cert"}}
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		protectKernelDefaults: true
		oomScoreAdj: 0
		makeIPTablesUtilChains: false
		resolvConf: ""
		volumePluginDir: /run/flex
		evictionHard: {memory.available: 100Mi}
		imageGCHighThresholdPercent: 100
		registerWithTaints: $taints
	E
	daemon "containerd$1" containerd --config "$home/containerd.toml"
	await ctr -n k8s.io images import "$dir/pause.tar"
	daemon "kubelet$1" kubelet --config "$home/kubelet.yaml" --kubeconfig "$dir/inside" \
		--root-dir "$home/kubelet" --node-ip "10.200.0.1$1"
	wait
}

# blob FILE puts a file among an image's blobs, and prints its digest and size as the fields of a descriptor.
blob() {
	sum=$(openssl sha256 -r <"$1" | cut -d' ' -f1)
	ln -s "$(realpath "$1")" "blobs/sha256/$sum"
	echo "\"digest\":\"sha256:$sum\",\"size\":$(stat -Lc %s "$1")"
}

# archive NAME LAYER.tar [BASE] prints an image in the OCI layout. It leaves out the layer of the image BASE, on which
# it is built, since the nodes have that.
archive() (
	layer=$(realpath "$2")
	cd "$(mktemp -d -p "$dir")"
	mkdir -p blobs/sha256
	type=application/vnd.oci.image
	blob "$layer" >"$dir/$1.layer"
	layers=$(cat ${3:+"$dir/$3.layer"} "$dir/$1.layer")
	cat >config.json <<-E
		{"os":"linux","architecture":"$(dpkg --print-architecture)",
		"config":{"Env":["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
		"Cmd":["sleep","2147483647"]},
		"rootfs":{"type":"layers","diff_ids":[$(echo "$layers" | grep -o '"sha256:[0-9a-f]*"' | paste -sd,)]}}
	E
	cat >manifest <<-E
		{"schemaVersion":2,"mediaType":"$type.manifest.v1+json",
		"config":{"mediaType":"$type.config.v1+json",$(blob config.json)},
		"layers":[$(echo "$layers" | sed "s|.*|{\"mediaType\":\"$type.layer.v1.tar\",&}|" | paste -sd,)]}
	E
	cat >index.json <<-E
		{"schemaVersion":2,"manifests":[{"mediaType":"$type.manifest.v1+json",$(blob manifest),
		"annotations":{"io.containerd.image.name":"docker.io/library/$1:latest"}}]}
	E
	echo '{"imageLayoutVersion":"1.0.0"}' >oci-layout
	tar -ch oci-layout index.json blobs
)

child() { cut -d' ' -f1 "/proc/$1/task/$1/children"; }

# beside COMMAND... runs a command beside the API server.
beside() { nsenter -t "$(child "$(cat "$dir/cluster.pid")")" --net --mount --pid "$@"; }

on() {
	init=$(beside "$self" _child "$(cat "$dir/node$1.pid")")
	shift
	beside nsenter -t "$init" --net --mount --uts --pid "$@"
}

load() {
	image=$(mktemp -p "$dir") imports=''
	archive "$1" "$3" "${4:-}" >"$image"
	for n in $2; do
		on "$n" ctr -n k8s.io images import "$image" >/dev/null &
		imports="$imports $!"
	done
	for import in $imports; do wait "$import"; done
	rm "$image"
}

# A node that is Ready takes no pod until the cluster has taken its own taints off.
ready() {
	kubectl get nodes -o 'jsonpath={range .items[*]}{.status.conditions[-1].status}{.spec.taints[*].key}{"\n"}{end}' |
		tr -d '\n' | grep -qx TrueTrueTrueleaky
}

start() {
	install_tools
	mkdir -m 700 "$dir" "$dir/bin"
	trap stop EXIT
	ln -s "$tools/bin/kubectl" "$tools/bin/socat" "$dir/bin/"
	# One certificate is the CA, the server's, the administrator's and the signer of tokens.
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /O=system:masters/CN=admin \
		-addext "subjectAltName=IP:127.0.0.1,IP:$api,IP:10.96.0.1" -keyout "$dir/key" -out "$dir/cert" 2>/dev/null
	kubeconfig $api:6443 >"$dir/inside"
	archive pause "$RALPH_TEST_CACHE/busybox.tar" >"$dir/pause.tar"
	(descend "kube-$$" >"$dir/cgroups" &&
		exec env -i PATH="$PATH" HOME="$dir" RALPH_TEST_CACHE="$RALPH_TEST_CACHE" RALPH_TEST_CLUSTER="$dir" setsid \
			unshare --net --mount --ipc --cgroup --pid --fork --kill-child --mount-proc "$self" _control "$dir") \
		</dev/null >"$dir/cluster.log" 2>&1 &
	echo $! >"$dir/cluster.pid"
	setsid socat -d -d -b 65536 TCP4-LISTEN:0,bind=127.0.0.1,fork,nodelay,backlog=128 "UNIX-CONNECT:$dir/api.sock" \
		</dev/null >"$dir/port.log" 2>&1 &
	echo $! >"$dir/port.pid"
	await grep -q 'listening on' "$dir/port.log"
	kubeconfig "$(sed -n '/listening on/{s/.* //p;q}' "$dir/port.log")" >"$dir/kubeconfig"
	await ready
	await kubectl get serviceaccount/default configmap/kube-root-ca.crt
	load ralph-test-debian "$nodes" "$RALPH_TEST_CACHE/debian.tar"
	trap - EXIT
}

kubectl() { "$tools/bin/kubectl" --kubeconfig "$config" --cache-dir "$dir/.kube" "$@"; }

stop() {
	[ -L "$dir/bin/kubectl" ] || { echo "test-cluster: there is none in $dir" >&2; return 1; }
	for file in "$dir/cluster.pid" "$dir/port.pid"; do
		# The number may be another process's by now.
		if [ -f "$file" ] && grep -qsF "$dir" "/proc/$(cat "$file")/cmdline"; then kill -KILL "$(cat "$file")"; fi
	done
	[ ! -f "$dir/cgroups" ] || while read -r group; do
		for _ in $(seq 100); do
			[ -d "$group" ] || break
			find "$group" -depth -type d -delete 2>/dev/null || sleep 0.1
		done
	done <"$dir/cgroups"
	rm -rf --one-file-system "$dir"
}

run() {
	why=$(obstacle)
	if [ -n "$why" ]; then
		echo "test-cluster: this machine cannot run the cluster: $why" >&2
		[ "${CI:-}" != true ] || exit 1
		PATH=$callers_path exec env -u RALPH_TEST_CLUSTER "$@"
	fi
	trap 'exit 130' INT TERM
	start
	trap stop EXIT
	PATH=$callers_path "$@"
}

verb=${1:-}
[ $# = 0 ] || shift
[ "$verb" != run ] || RALPH_TEST_CLUSTER=$(mktemp -u /tmp/ralph-cluster.XXXXXX)
export RALPH_TEST_CLUSTER
dir=${RALPH_TEST_CLUSTER:-} config=${RALPH_TEST_CLUSTER:-}/kubeconfig
case ${dir:+$verb} in
run | start | stop | load | on) "$verb" "$@" ;;
kill) beside sh -c "kill -KILL $(cat "$dir/node$1.pid")" ;;
_control | _node | _child) "${verb#_}" "$@" ;;
*) sed -n '2,15s/^# \{0,1\}//p' "$self" >&2 && exit 2 ;;
esac
