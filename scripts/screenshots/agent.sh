#!/bin/sh
# A scripted stand-in for the pictures. It prints Claude Code's events, really runs the commands
# that they name, and makes up its tokens and cost. It holds still in its fifth iteration until the file $RELEASE exists.
set -u
[ "${1-}" != --version ] || exec echo stand-in
cat >/dev/null
calls=0

quote() { awk 'BEGIN { printf "\"" } { gsub(/\\/, "&&"); gsub(/"/, "\\\""); gsub(/\t/, "\\t"); printf "%s\\n", $0 } END { printf "\"" }'; }
block() { printf '{"type":"%s","parent_tool_use_id":null,"message":{"content":[%s]}}\n' "$1" "$2"; }
say() { block assistant "{\"type\":\"text\",\"text\":\"$1\"}"; }
call() {
	calls=$((calls + 1))
	block assistant "{\"type\":\"tool_use\",\"id\":\"t$calls\",\"name\":\"$1\",\"input\":$2}"
	sleep 1
}
result() { block user "{\"type\":\"tool_result\",\"tool_use_id\":\"t$calls\",\"is_error\":$1,\"content\":$(quote)}"; }
run() {
	call Bash "{\"command\":\"$1\"}"
	output=$(sh -c "$1" 2>&1) && failed=false || failed=true
	printf '%s\n' "$output" | result "$failed"
}
write() {
	call Write "{\"file_path\":\"$PWD/$1\"}"
	printf 'package calendar\n\n%s\n' "$2" >"$1"
	: | result false
}
test_that() { write "$1_test.go" "import \"testing\"

func Test$2(t *testing.T) {
	if !($3) {
		t.Error(\"want $3\")
	}
}"; }
plan() { call TodoWrite "{\"todos\":[{\"content\":\"Write a test\",\"status\":\"$1\"},{\"content\":\"Make it pass\",\"status\":\"$2\"}]}" && : | result false; }
finish() {
	say "$1"
	printf '{"type":"result","subtype":"success","result":"%s\\n%s","total_cost_usd":0.%d,"num_turns":%d,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}}\n' \
		"$1" "${2-<promise>DONE</promise>}" $((calls * 7 + 12)) $((calls + 1)) $((calls * 1300)) $((calls * 21400)) $((calls * 640))
}

if [ "$RALPH_ROLE" = critic ]; then
	outside=
	[ "$RALPH_TASK_ID" != US-3 ] || outside='OUTSIDE: it also adds DaysInDecade, which no task asks for.\n'
	finish "1. MET: the new test fails without the change.\\n$outside" '<verdict>APPROVED</verdict>'
	exit
fi

case $RALPH_TASK_ID:$RALPH_ITERATION in
US-1:*)
	test_that leap Leap 'IsLeap(2024) && !IsLeap(1900)'
	write leap.go 'func IsLeap(y int) bool { return y%4 == 0 && (y%100 != 0 || y%400 == 0) }'
	run 'go test ./...'
	finish 'Added IsLeap, with the rule for centuries.'
	;;
US-2:2)
	test_that month February 'DaysInFebruary(2024) == 29'
	write month.go 'func DaysInFebruary(int) int { return 28 }'
	finish 'Added DaysInFebruary.'
	;;
US-2:*)
	run 'go test ./...'
	write month.go 'func DaysInFebruary(y int) int { return map[bool]int{false: 28, true: 29}[IsLeap(y)] }'
	run 'go test ./...'
	finish 'February now has 29 days in a leap year.'
	;;
US-3:*)
	test_that year Year 'DaysInYear(2023) == 365'
	write year.go 'func DaysInYear(y int) int { return 337 + DaysInFebruary(y) }

func DaysInDecade(int) int { return 3652 }'
	finish 'Added DaysInYear on top of DaysInFebruary.\n<assumed>Years follow the Gregorian calendar.</assumed>'
	;;
US-4:*)
	say 'A test first, so that I can see it fail.'
	test_that week Weeks 'Weeks(2024) == 52'
	run 'go test ./...'
	plan completed in_progress
	write week.go 'func Weeks(y int) int { return DaysInYear(y) / 7 }'
	until [ -e "$RELEASE" ]; do sleep 1; done
	run 'go test ./...'
	finish 'Added Weeks, which counts whole weeks only.'
	;;
*)
	run 'grep -ri holiday --include=*.go .'
	finish 'Nothing in the project names a country.' '<blocked>Whose holidays should I use?</blocked>'
	;;
esac
