#!/bin/sh
# Installs the agent CLIs that the real tests run, at pinned versions, and
# prints the folder that holds their programs. Names given as arguments
# (claude, codex, ...) choose among them. What is already there is left alone.
set -eu

cache=${RALPH_TEST_CACHE:-$HOME/.cache/ralph-test}

# Node comes first, so that the others are installed for it: pi needs 22.19.
pins='node node@22
claude @anthropic-ai/claude-code@2.1.358
codex @openai/codex@0.177.4
gemini @google/gemini-cli@0.72.0
copilot @github/copilot@1.0.102
pi @earendil-works/pi-coding-agent@1.11.0
opencode opencode-ai@1.19.5
amp @ampcode/cli@0.0.1790142911-g7618fb'

command -v npm >/dev/null || {
	echo "install-agents: npm is not installed: install Node.js, which brings it" >&2
	exit 1
}
mkdir -p "$cache/bin"
PATH=$cache/bin:$PATH

echo "$pins" | while read -r name package; do
	case " ${*:-$name} node " in *" $name "*) ;; *) continue ;; esac
	prefix=$cache/$name
	if [ "$(cat "$prefix/installed" 2>/dev/null)" != "$package" ]; then
		echo "install-agents: installing $package" >&2
		npm install --prefix "$prefix" --no-audit --no-fund --loglevel=error "$package" >&2 </dev/null
		echo "$package" >"$prefix/installed"
	fi
	[ -e "$cache/bin/$name" ] || ln -sf "../$name/node_modules/.bin/$name" "$cache/bin/$name"
done
echo "$cache/bin"
