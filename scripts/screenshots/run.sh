#!/bin/sh
# Makes docs/images/watch.png and report.png from a real loop with a scripted agent.
# Needs Go, git, tmux, chromium and pngquant, and looks best with the fonts Inter and JetBrains Mono.
# Usage: run.sh RALPH
set -eu
ralph=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
here=$(cd "$(dirname "$0")" && pwd)
images=$here/../../docs/images
work=$(mktemp -d)
terminal() { tmux -u -S "$work/tmux" -f /dev/null "$@"; }
leave() {
	"$ralph" -C "$work/calendar" cancel >/dev/null 2>&1 || :
	terminal kill-session 2>/dev/null || :
	rm -rf "$work"
}
trap leave EXIT
export RALPH_STATE_DIR="$work/state" RALPH_CONFIG_DIR="$work/config" GOFLAGS='' LANG=C.UTF-8 PATH="$work/bin:$PATH"
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=demo GIT_AUTHOR_EMAIL=demo@localhost
export GIT_COMMITTER_NAME=demo GIT_COMMITTER_EMAIL=demo@localhost
export RELEASE="$work/release"
unset NO_COLOR

# shoot PAGE WIDTH,HEIGHT NAME
shoot() {
	chromium --headless --no-sandbox --disable-gpu --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
		--user-data-dir="$work/chromium" --hide-scrollbars --force-device-scale-factor=1.5 \
		--window-size="$2" --screenshot="$work/shot.png" "file://$1" 2>/dev/null
	pngquant --force --strip --nofs --output "$images/$3" 64 "$work/shot.png"
}

# page turns the colours that tmux reports into a page, one cell to a character.
page() {
	echo '<meta charset=utf-8><body style="margin:0;background:#15181e"><pre style="margin:20px;color:#dde1e8;font:14px/18px JetBrains Mono,DejaVu Sans Mono,monospace;font-variant-ligatures:none">'
	sed 's/&/\&amp;/g; s/</\&lt;/g' | awk '
		BEGIN { ink[31] = "#f27b82"; ink[32] = "#52c58a"; ink[33] = "#e0b252"; ink[36] = "#62bfd6" }
		function show(text) { printf "<span style=\"color:%s;%s\">%s</span>", color, weight, text }
		{
			while (match($0, /\033\[[0-9;]*m/)) {
				show(substr($0, 1, RSTART - 1))
				n = split(substr($0, RSTART + 2, RLENGTH - 3), codes, ";")
				for (i = 1; i <= n; i++) {
					code = codes[i] + 0
					if (code == 0 || code == 39) color = ""
					if (code == 0 || code == 22) weight = ""
					if (code == 1) weight = "font-weight:bold"
					if (code == 2) weight = "filter:brightness(.62)"
					if (code in ink) color = ink[code]
				}
				$0 = substr($0, RSTART + RLENGTH)
			}
			show($0)
			print ""
		}'
}

mkdir -p "$work/bin" "$work/calendar" "$images"
cp "$here/agent.sh" "$work/bin/claude"
cd "$work/calendar"
printf 'module calendar\n\ngo 1.22\n' >go.mod
printf 'package calendar\n\nimport "testing"\n\nfunc TestBuilds(*testing.T) {}\n' >calendar_test.go
cat >prd.json <<'JSON'
{"userStories": [
  {"id": "US-1", "title": "Tell leap years", "passes": false},
  {"id": "US-2", "title": "Count the days of February", "passes": false},
  {"id": "US-3", "title": "Count the days of a year", "passes": false},
  {"id": "US-4", "title": "Count whole weeks", "passes": false},
  {"id": "US-5", "title": "List public holidays", "passes": false},
  {"id": "US-6", "title": "Count working days", "passes": false, "dependsOn": ["US-5"]}
]}
JSON
git init -q -b main && git add -A && git commit -q -m "docs: plan the calendar"

"$ralph" run --backend claude --gate 'go vet ./...' --gate 'go test ./...' -n 20 --max-time 5m --max-cost 5 --no-inhibit-sleep --detach
terminal new-session -d -x 118 -y 32 "'$ralph' watch"
for _ in $(seq 120); do
	terminal capture-pane -p | grep -q 'Write week.go' && break
	sleep 1
done
terminal capture-pane -p -e | page >"$work/watch.html"
touch "$RELEASE"
"$ralph" watch >/dev/null
"$ralph" report -o "$work/report.html"
shoot "$work/watch.html" 1032,616 watch.png
shoot "$work/report.html" 1000,1400 report.png
