# agents.sh PROGRAM PACKAGE: installs an agent CLI from npm, and the git that a loop needs.
set -eu
program=$1 package=$2 prefix=/opt/ralph/agents own=/opt/ralph/node/bin

if [ -e /etc/alpine-release ]; then
	# ralph's Node is built for glibc.
	apk add --no-cache bash git libgcc libstdc++ nodejs npm
elif ! command -v git >/dev/null || { [ -d $own ] && ! $own/node --version >/dev/null 2>&1; }; then
	if command -v apt-get >/dev/null; then
		apt-get update
		DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates git libatomic1 libstdc++6
		rm -rf /var/lib/apt/lists/*
	elif manager=$(command -v dnf || command -v microdnf || command -v yum); then
		"$manager" install -y git libatomic libstdc++
	fi
fi
if $own/node --version >/dev/null 2>&1; then
	PATH=$own:$PATH
fi
if ! node=$(command -v node) || ! command -v git >/dev/null; then
	echo "$program needs git and Node, and ralph cannot add them to this image: add them, or use the default image." >&2
	exit 1
fi

name=$package
case $package in ?*@*) name=${package%@*} ;; esac
npm install --global --prefix $prefix --cache /tmp/ralph-npm --no-fund --allow-scripts="$name" -- "$package"
rm -rf /tmp/ralph-npm

# A script is bound to this Node without putting it on the PATH, where the project's own belongs.
target=$prefix/bin/$program launcher=/usr/local/bin/$program
mkdir -p /usr/local/bin
rm -f "$launcher"
if head -c 64 "$target" | head -n 1 | grep -q '^#!.*node'; then
	printf '#!/bin/sh\nexec %s %s "$@"\n' "$node" "$target" >"$launcher"
	chmod +x "$launcher"
else
	ln -s "$target" "$launcher"
fi
mkdir /tmp/ralph-home
HOME=/tmp/ralph-home "$launcher" --version
rm -rf /tmp/ralph-home
