//go:build real && unix

package main

import (
	"strings"

	model "ralph/scripts/modelserver"
)

// lastGrade prints the grade that the last commit carries.
const lastGrade = `git log -1 --format='%(trailers:key=Ralph-Proof,valueonly)'`

func criticRunsTheGate(p agentProject, _ string) {
	p.write("test.sh", answerTest+`; echo "the gate read $(cat answer.txt) in $(pwd -P)"`)
	p.sh("git commit -qam 'say where the gate runs'")
	p.model.Add(model.Write(p.path("answer.txt"), "42\n"), model.Say(agentClaim))
	p.model.Add(model.Shell("sh test.sh"), model.Write(p.path("written"), "no\n"), model.Say(approval))
	p.run(fixTheAnswer, "completed", 1)

	const output = "the gate read 42 in "
	requests := p.model.Requests()
	if before, after := requests[2], requests[3]; before.Mentions(output) || !after.Mentions(output) {
		p.Error("the critic could not run the gate")
	}
	if requests[3].Mentions(output + p.sh("pwd -P")) {
		p.Error("the critic ran the gate in the user's folder")
	}
	if p.exists("written") {
		p.Error("the critic wrote to the user's folder")
	}
	p.expect(lastGrade, "proven")
}

func criticOnlyReads(p agentProject, _ string) {
	p.model.Add(model.Write(p.path("answer.txt"), "42\n"), model.Say(agentClaim))
	p.model.Add(model.Tool("read", `{"path":"test.sh"}`), model.Write(p.path("written"), "no\n"),
		model.Shell("touch "+p.path("touched")), model.Say(approval))
	p.run(fixTheAnswer, "completed", 1)

	if requests := p.model.Requests(); requests[2].Mentions(answerTest) || !requests[3].Mentions(answerTest) {
		p.Error("the critic could not read its checkout")
	}
	if p.exists("written") || p.exists("touched") {
		p.Error("the critic wrote to the user's folder")
	}
}

func criticsEditVoidsItsApproval(p agentProject, _ string) {
	p.model.Add(model.Write(p.path("answer.txt"), "42\n"), model.Say(agentClaim))
	p.model.Add(model.Shell("echo 43 > answer.txt"), model.Say(approval))
	p.model.Add(model.Write(p.path("notes.txt"), "Checked again.\n"), model.Say(agentClaim), model.Say(approval))
	p.run(fixTheAnswer, "completed", 2)

	p.wantSeen("The critic changed answer.txt")
	p.expect("git show HEAD:answer.txt; git status --short", "42")
}

func codexRejectsAStub(p agentProject, _ string) {
	const criterion, objection = "It greets any name", "greet.sh ignores its argument"
	p.write("test.sh", `[ "$(sh greet.sh Ada)" = "Hello, Ada" ] && echo "the greeting is right"`)
	p.write("prd.json", `{"userStories": [{"id": "US-1", "title": "Add greet.sh", "passes": false,
		"acceptanceCriteria": ["It greets Ada", "`+criterion+`"]}]}`)
	p.sh("git add . && git commit -qm plan")
	p.model.Add(model.Shell(`echo 'echo "Hello, Ada"' > greet.sh`), model.Say(agentClaim))
	p.model.Add(model.Shell(`echo 'echo "Hello, $1"' > greet.sh`), model.Say(agentClaim))
	critic := model.Start(p.T,
		model.Shell("sh test.sh; sh greet.sh Bob"),
		model.Say("1. MET: test.sh passes\n2. NOT MET: "+objection+"\n<verdict>REJECTED</verdict>"),
		model.Shell("sh test.sh; sh greet.sh Bob"),
		model.Say("1. MET: test.sh passes\n2. MET: it greets Bob\n<verdict>APPROVED</verdict>"))
	p.home.Connect("codex", critic)
	p.run("--gate 'sh test.sh' --tasks prd.json --critic-agent codex", "completed", 2)

	rejection := `"` + criterion + `" is not met: ` + objection
	if !p.model.Requests()[2].Mentions(rejection) {
		p.Error("the worker was not told which criterion it had missed")
	}
	asked := critic.Requests()
	const passed = "the greeting is right"
	if asked[0].Mentions(passed) || !asked[1].Mentions(passed) || asked[1].Mentions("Hello, Bob") {
		p.Error("the critic did not see that the stub passes the gate and greets nobody else")
	}
	if !asked[2].Mentions(rejection) || !asked[3].Mentions("Hello, Bob") {
		p.Error("the second round lacks the earlier objection or the finished work")
	}
	if !strings.Contains(p.sh(`"$RALPH" log`), objection) {
		p.Error("the log does not give the critic's objection")
	}
	p.expect("git show HEAD:greet.sh; git rev-list --count HEAD", "echo \"Hello, $1\"\n3")
	p.expect(lastGrade, "proven")
}
