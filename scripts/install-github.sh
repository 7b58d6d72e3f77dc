#!/bin/sh
# Installs gh and actionlint for the real tests, and prints the folder that holds them.
# What is already there is left alone.
set -eu

prefix=${RALPH_TEST_CACHE:-$HOME/.cache/ralph-test}/github
if [ -x "$prefix/bin/gh" ] && [ -x "$prefix/bin/actionlint" ]; then
	:
elif command -v micromamba >/dev/null; then
	echo "install-github: installing gh and actionlint" >&2
	micromamba create -y -q -p "$prefix" -c conda-forge gh=2 actionlint=1 >&2 </dev/null
else
	mkdir -p "$prefix/bin"
	for program in gh actionlint; do
		if ! found=$(command -v $program); then
			echo "install-github: $program is not installed: install it, or micromamba" >&2
			exit 1
		fi
		ln -sf "$found" "$prefix/bin/$program"
	done
fi
echo "$prefix/bin"
