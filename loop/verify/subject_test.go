package verify_test

import (
	"testing"

	"ralph/loop"
	"ralph/loop/store/storetest"
)

func TestAGreenTestStandsOnlyForATaskThatMentionsIt(t *testing.T) {
	c := checkClaim(t, named, "echo 'TestPluralHTTPMessages 3 c' > tests/c.bats", addsThree)
	for _, test := range []struct {
		title, body string
		isMentioned bool
	}{
		{title: "Make the failing tests pass", isMentioned: true},
		{title: "The build is red. Please fix it!", isMentioned: true},
		{title: "Tests are failing on master, please fix", isMentioned: true},
		{title: "Fix the broken unit test", isMentioned: true},
		{title: "Fix the failing tests in pflag", isMentioned: true},
		{title: "Get CI green", isMentioned: true},
		{title: "Fix the bug", isMentioned: true},
		{title: "Correct the pluralization of a message", isMentioned: true},
		{title: "Handle zero", body: "TestPluralHTTPMessages shows the fault.", isMentioned: true},
		{title: "Task 1", body: "Use the plural in http errors.", isMentioned: true},
		{title: "Task 1", body: "Add OAuth login."},
		{title: "Add OAuth login"},
		{title: "Add OAuth login, and fix the failing tests", body: "Use plural messages."},
		{title: "Rename the package. Then fix the failing tests"},
		{title: "Add YAML loading", body: "Do not touch TestPluralHTTPMessages."},
		{title: "Load YAML. Don't worry about plural_messages_test.go, it is broken"},
		{title: "Ignore blank lines"},
		{title: "Add a linter"},
		{title: "Add CI"},
		{title: "Add tests"},
		{title: "Fix the lint errors"},
		{title: "Accept HTTP/2"},
		{title: "添加登录"},
	} {
		c.work.Task = loop.Task{ID: "T1", Title: test.title, Body: test.body}
		found, err := c.Prove(t.Context(), c.work, c.result)
		storetest.Must(t, err)
		storetest.Equal(t, "the grade", found.Proof.Grade, loop.Proven)
		storetest.Equal(t, test.title+" "+test.body, !found.Proof.Unmentioned, test.isMentioned)
	}
}
