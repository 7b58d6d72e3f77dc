#!/bin/sh
# Runs a real loop in a temporary repository. The agent is a scripted stand-in, so no account is needed.
# Usage: demo.sh RALPH
set -eu
ralph=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
scripts=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export RALPH_STATE_DIR="$work/state" RALPH_CONFIG_DIR="$work/config" GOFLAGS=
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=demo GIT_AUTHOR_EMAIL=demo@localhost
export GIT_COMMITTER_NAME=demo GIT_COMMITTER_EMAIL=demo@localhost

mkdir "$work/calendar" && cd "$work/calendar"
printf 'module calendar\n\ngo 1.22\n' >go.mod
cat >leap.go <<'GO'
package calendar

func IsLeap(year int) bool { return false }
GO
cat >leap_test.go <<'GO'
package calendar

import "testing"

func TestIsLeap(t *testing.T) {
	for year, want := range map[int]bool{2023: false, 2024: true, 1900: false, 2000: true} {
		if got := IsLeap(year); got != want {
			t.Errorf("IsLeap(%d) = %v, want %v", year, got, want)
		}
	}
}
GO
git init -q -b main && git add -A && git commit -q -m "test: specify leap years"
cp "$scripts/demo-agent.sh" "$work/stand-in-agent"

echo "The agent below is a scripted stand-in, not a model. ralph, git and the tests are real."
echo
"$ralph" run "Implement IsLeap so that the tests pass" --agent-command "sh ../stand-in-agent" --no-inhibit-sleep
echo
git --no-pager log --oneline --stat -1
