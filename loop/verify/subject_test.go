package verify_test

import (
	"cmp"
	"testing"

	"ralph/loop"
	"ralph/loop/store/storetest"
)

func TestAGreenTestStandsOnlyForATaskThatMentionsIt(t *testing.T) {
	const tests = `echo 'TestParseHTTPDates 3 c' > tests/c.bats
		for n in Utc Local Leap Epoch; do echo "TestDates$n 1 a"; done > tests/d.bats`
	c := checkClaim(t, named, tests, addsThree)
	for _, test := range []struct {
		title, body string
		isMentioned bool
	}{
		{title: "Make the failing tests pass", isMentioned: true},
		{title: "The build is red. Please fix it!", isMentioned: true},
		{title: "Repair the parser", isMentioned: true},
		{title: "Parsing must not crash", isMentioned: true},
		{title: "Accept http headers", isMentioned: true},
		{title: "Handle time zones", body: "TestParseHTTPDates shows the fault.", isMentioned: true},
		{title: "Task 1", body: "Let the parser read zones.", isMentioned: true},
		{title: "Task 1", body: "Add OAuth login."},
		{title: "Add OAuth login"},
		{title: "Add OAuth login, and make the tests pass", body: "Parse the token."},
		{title: "Show dates in French"},
		{title: "添加登录"},
	} {
		c.work.Task = loop.Task{ID: "T1", Title: test.title, Body: test.body}
		found, err := c.Prove(t.Context(), c.work, c.result)
		storetest.Must(t, err)
		storetest.Equal(t, "the grade", found.Proof.Grade, loop.Proven)
		storetest.Equal(t, cmp.Or(test.body, test.title), !found.Proof.Unmentioned, test.isMentioned)
	}
}
