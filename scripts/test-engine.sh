#!/bin/sh
# Usage: scripts/test-engine.sh COMMAND...
#
# Runs COMMAND with a Docker engine that has the sandbox's test images,
# ralph-test-busybox, ralph-test-debian and ralph-test-postgres.
#
# With RALPH_TEST_ENGINE=unix:///PATH that is your engine. Otherwise the script
# starts two of its own, on Debian, as root or through sudo, and stops them after:
#
#   DOCKER_HOST             has a network namespace to itself, and no route out
#   RALPH_TEST_BUILD_HOST   adds no interface and no firewall rule; it is for the
#                           tests that pull from loopback or install packages
#   RALPH_TEST_UNSHARED     is a folder that the first engine cannot see
#
# The test images are kept in ${RALPH_TEST_CACHE:-~/.cache/ralph-test}.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }

PATH=$PATH:/usr/sbin:/sbin
cache=${RALPH_TEST_CACHE:-$HOME/.cache/ralph-test}
work=$(mktemp -d /tmp/ralph-engine.XXXXXX)
mkdir -p "$cache"
sudo=
[ "$(id -u)" = 0 ] || sudo="sudo env PATH=$PATH"

stop() {
	for file in "$work"/*.pid; do
		[ -f "$file" ] || continue
		engine=unix://${file%.pid}.sock
		docker -H "$engine" ps -aq | xargs -r docker -H "$engine" rm -f >/dev/null || true
		# Each run builds many layers with that day's ralph in them, which no later run can use.
		docker -H "$engine" system prune -f >/dev/null || true
		$sudo kill "$(cat "$file")" || true
	done
	wait
	# A build on the host's network leaves that network mounted.
	$sudo umount "$work/build/netns/default" 2>/dev/null || true
	$sudo rm -rf --one-file-system "$work"
}

install_tools() {
	command -v dockerd >/dev/null && command -v mmdebstrap >/dev/null && command -v ip >/dev/null &&
		dpkg -s busybox-static >/dev/null 2>&1 && return
	$sudo apt-get -qq update
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends \
		docker.io mmdebstrap busybox-static iptables iproute2 >/dev/null
}

# start NAME COMMAND... starts an engine, and waits for it to answer.
start() {
	name=$1
	shift
	echo '{}' >"$work/$name.json"
	$sudo "$@" --config-file "$work/$name.json" --host "unix://$work/$name.sock" --group "$(id -g)" \
		--data-root "$cache/engine-$name" --exec-root "$work/$name" --pidfile "$work/$name.pid" \
		--containerd-namespace "ralph-test-$name" >"$cache/engine-$name.log" 2>&1 9>&- &
	until docker -H "unix://$work/$name.sock" version >/dev/null 2>&1; do
		[ -d "/proc/$!" ] || { tail -n 20 "$cache/engine-$name.log" >&2; exit 1; }
		sleep 0.2
	done
}

# The busybox image has a user, dev. The Debian one has git.
make_busybox() {
	root=$work/busybox
	mkdir -p "$root/bin" "$root/etc" "$root/root" "$root/home/dev" "$root/tmp"
	chmod 1777 "$root/tmp"
	cp /bin/busybox "$root/bin/"
	for program in $(/bin/busybox --list); do
		[ -e "$root/bin/$program" ] || ln -s busybox "$root/bin/$program"
	done
	printf 'root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/sh\n' >"$root/etc/passwd"
	printf 'root:x:0:\ndev:x:1000:\n' >"$root/etc/group"
	tar -C "$root" --owner=0 --group=0 -cf "$1" .
}

make_debian() {
	# shellcheck disable=SC2046 # one argument for each of the machine's own sources
	$sudo mmdebstrap --quiet --variant=apt --format=tar --include=git,ca-certificates,procps,curl \
		"$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$1" $(ls /etc/apt/sources.list.d/debian.sources 2>/dev/null)
}

# The Postgres one adds Debian's server to that, with no database yet.
add_postgres='apt-get -qq update && apt-get -qq install --no-install-recommends postgresql-common &&
	echo create_main_cluster = false >>/etc/postgresql-common/createcluster.conf &&
	apt-get -qq install --no-install-recommends postgresql && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/'

make_postgres() {
	docker -H "$RALPH_TEST_BUILD_HOST" run --name make-postgres --network host -e DEBIAN_FRONTEND=noninteractive \
		ralph-test-debian sh -c "$add_postgres" >/dev/null &&
		docker -H "$RALPH_TEST_BUILD_HOST" export -o "$1" make-postgres
}

# import_images ENGINE NAME...
import_images() {
	engine=$1
	shift
	for image; do
		docker -H "$engine" image inspect "ralph-test-$image" >/dev/null 2>&1 && continue
		[ -f "$cache/$image.tar" ] || { "make_$image" "$cache/$image.part" && mv "$cache/$image.part" "$cache/$image.tar"; }
		docker -H "$engine" import -c 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
			"$cache/$image.tar" "ralph-test-$image" >/dev/null
	done
}

if [ -n "${RALPH_TEST_ENGINE:-}" ]; then
	trap 'rm -rf "$work"' EXIT
	export DOCKER_HOST="$RALPH_TEST_ENGINE" RALPH_TEST_BUILD_HOST="$RALPH_TEST_ENGINE"
	for image in busybox debian postgres; do
		docker image inspect "ralph-test-$image" >/dev/null 2>&1 && continue
		case $image in
		busybox) printf 'FROM busybox\nRUN adduser -D -u 1000 dev\n' ;;
		debian) printf 'FROM debian:stable-slim\nRUN apt-get update && apt-get install -y git ca-certificates procps curl\n' ;;
		postgres) echo FROM ralph-test-debian && echo "RUN $add_postgres" | tr -d '\n' ;;
		esac | docker build -q -t "ralph-test-$image" - >/dev/null
	done
else
	# Two runs cannot share the engines' data.
	exec 9>"$cache/engine.lock"
	flock 9
	trap stop EXIT
	trap 'exit 130' INT TERM
	install_tools
	export DOCKER_HOST="unix://$work/main.sock" RALPH_TEST_BUILD_HOST="unix://$work/build.sock" RALPH_TEST_UNSHARED="$work/unshared"
	mkdir "$RALPH_TEST_UNSHARED"
	# shellcheck disable=SC2016 # the inner shell expands them
	start main unshare --net --mount --propagation slave \
		sh -c 'ip link set lo up && mount -t tmpfs none "$0" && exec dockerd "$@"' "$RALPH_TEST_UNSHARED"
	start build dockerd --bridge=none --iptables=false --ip-forward=false --ip-masq=false
	import_images "$RALPH_TEST_BUILD_HOST" busybox debian
	import_images "$DOCKER_HOST" busybox debian postgres
fi
RALPH_TEST_ENGINE=$DOCKER_HOST "$@" 9>&-
