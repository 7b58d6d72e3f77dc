#!/bin/sh
# Installs the test runners that the real tests run, and prints the folders that hold
# their programs, as a PATH. What is already there is left alone.
set -eu

cache=${RALPH_TEST_CACHE:-$HOME/.cache/ralph-test}
prefix=$cache/runners
# Vitest needs a newer Node than Debian has.
PATH=$("$(dirname "$0")/install-agents.sh" node):$PATH

packages='jest@30 vitest@4 mocha@11 tape@5 bats@1'
if [ "$(cat "$prefix/installed" 2>/dev/null)" != "$packages" ]; then
	echo "install-runners: installing $packages" >&2
	# shellcheck disable=SC2086
	npm install --prefix "$prefix" --no-audit --no-fund --loglevel=error $packages >&2 </dev/null
	echo "$packages" >"$prefix/installed"
fi

if [ -x "$prefix/python/bin/pytest" ]; then
	:
elif command -v micromamba >/dev/null; then
	echo "install-runners: installing pytest" >&2
	micromamba create -y -q -p "$prefix/python" -c conda-forge pytest=9 pytest-xdist=3 >&2 </dev/null
elif ! command -v pytest >/dev/null; then
	echo "install-runners: pytest is not installed: apt-get install python3-pytest python3-pytest-xdist" >&2
	exit 1
fi
echo "$prefix/node_modules/.bin:$prefix/node_modules/bats/bin:$prefix/python/bin:$cache/bin"
