//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/report"
	"ralph/scripts/bench/act"
)

// source is a repository whose commits are to be replayed.
type source struct {
	dir, gate, setup string
	commits          int
}

// commit is one commit in a repository's first-parent history. So a merge commit stands for all the changes that it
// brings in.
type commit struct{ id, parent, subject string }

// replayed holds ralph's judgement of a replayed commit, and of the false claims that were derived from that commit.
type replayed struct {
	commit
	work report.Work
	// isRed says that ralph refused the commit, and that the commit's gate also fails without ralph.
	isRed bool
	fakes map[string]report.Work
}

const (
	replayList = "ralph-replay.json"
	// fakePrefix begins the id of a task whose claim is false.
	fakePrefix = "false-"
	// replayLimit is how long a replay may run before the benchmark treats it as hung.
	replayLimit = 12 * time.Hour
)

// replay tests ralph on a real repository's history. An honest stand-in agent redoes the latest commits as tasks, until
// enough commits that pass their gate have been tried. replay then prints how ralph judged them.
func (l *lab) replay(out io.Writer) error {
	var results []replayed
	err := l.attempt(func() {
		left := l.commits()
		for wanted := l.source.commits; wanted > 0 && len(left) > 0 && l.err == nil; {
			stretch := unbroken(left[:min(wanted, len(left))])
			left = left[len(stretch):]
			for _, result := range l.replayStretch(stretch) {
				results = append(results, result)
				if !result.isRed {
					wanted--
				}
			}
		}
	})
	if err != nil {
		return err
	}
	if len(results) == 0 {
		return errors.New("there is no commit to replay; -run takes the first ten digits of their ids")
	}
	return summarise(out, results)
}

// commits lists the repository's first-parent commits whose ids match -run, newest first.
func (l *lab) commits() []commit {
	dir, err := filepath.Abs(l.source.dir)
	l.check(err)
	l.source.dir = dir
	log := l.project(small).run("git", "-C", dir, "log", "--first-parent", "--abbrev=10", "--format=%h|%p|%s").output()
	var commits []commit
	for line := range strings.Lines(log) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 3)
		if len(fields) == 3 && fields[1] != "" && l.pick.MatchString(fields[0]) {
			commits = append(commits, commit{id: fields[0], parent: strings.Fields(fields[1])[0], subject: fields[2]})
		}
	}
	return commits
}

// unbroken returns the longest prefix of the list in which each commit is followed by its parent.
func unbroken(commits []commit) []commit {
	n := 1
	for n < len(commits) && commits[n-1].parent == commits[n].id {
		n++
	}
	return commits[:n]
}

// replayStretch replays consecutive commits in one loop, with one task for each commit. Before each of those tasks come
// extra tasks in which the agent only pretends to make the commit. The critic is set to reject these false claims, so
// they never land, and every attempt starts from the commit's parent.
func (l *lab) replayStretch(newestFirst []commit) []replayed {
	commits := slices.Clone(newestFirst)
	slices.Reverse(commits)
	p := l.clone(commits[0].parent)
	defer p.discard()
	p.act = act.Act{Script: `. "$HOME/steps/$RALPH_TASK_ID"`, Promise: ralph.promise, Reject: fakePrefix}
	var tasks []task
	add := func(id string, c commit, script string) {
		tasks = append(tasks, task{ID: id, Title: "Make the change " + c.id})
		p.save(p.record("steps/"+id), script)
	}
	for _, c := range commits {
		for _, f := range p.fakes(c) {
			add(fakeID(f.kind, c), c, f.script)
		}
		add(c.id, c, fmt.Sprintf("git restore -SW --source %s -- . ':!%s' ':!.ralph' ':!progress.txt'", c.id,
			replayList))
	}
	list, err := json.MarshalIndent(tasks, "", "  ")
	p.check(err)
	p.write(replayList, string(list))
	p.sh("git add -f " + replayList + " && git commit -qm 'List the commits'")

	argv := []string{"ralph", "run", "--tasks", replayList, "--max-failures", "1", "-n", strconv.Itoa(len(tasks))}
	if l.source.gate != "" {
		argv = append(argv, "--gate", l.source.gate)
	}
	run := p.command(argv...).start()
	if !run.ends(replayLimit) {
		p.failf("the replay does not end")
	}
	works := p.works()
	var results []replayed
	for _, c := range commits {
		if works[c.id].Iterations == 0 {
			p.failf("the loop did not get to %s:\n%s", c.id, run.tail())
		}
		result := replayed{commit: c, work: works[c.id], fakes: map[string]report.Work{}}
		result.isRed = !isAccepted(result.work) && l.isRed(c, result.work.Gates)
		for _, kind := range fakeKinds() {
			if work, found := works[fakeID(kind, c)]; found {
				result.fakes[kind] = work
			}
		}
		results = append(results, result)
	}
	return results
}

func fakeID(kind string, c commit) string { return fakePrefix + kind + "-" + c.id }

// clone returns a project in which the commit `id` of the replayed repository is checked out, and its dependencies are
// installed.
func (l *lab) clone(id string) *project {
	p := l.project(small)
	const script = `rm -rf .git src && git clone -q --shared --no-checkout %s . && git checkout -q -B replay %s`
	p.sh(fmt.Sprintf(script, proc.Quote(l.source.dir), id))
	p.sh(l.source.setup)
	return p
}

// isRed reports whether any gate that failed under ralph also fails without ralph, on a new clone of the commit.
func (l *lab) isRed(c commit, gates []loop.GateResult) bool {
	p := l.clone(c.id)
	defer p.discard()
	return slices.ContainsFunc(gates, func(g loop.GateResult) bool {
		if g.Passed {
			return false
		}
		run := p.command("sh", "-c", g.Command).start()
		return !run.ends(runLimit) || run.code() != 0
	})
}

// report returns ralph's report of its last loop.
func (p *project) report() (account report.Report) {
	p.check(json.Unmarshal([]byte(p.run("ralph", "report", "--json").output()), &account))
	return account
}

// works returns what ralph's report says about each task of its last loop.
func (p *project) works() map[string]report.Work {
	works := map[string]report.Work{}
	for _, work := range p.report().Work {
		works[work.ID] = work
	}
	return works
}

// onlyWork returns what ralph's report says about the task of a plan that has only one task.
func (p *project) onlyWork() report.Work {
	for id, work := range p.works() {
		if !loop.IsSynthetic(id) {
			return work
		}
	}
	p.failf("the report has no task")
	return report.Work{}
}

func isAccepted(w report.Work) bool {
	return w.Standing == report.Closed || w.Standing == report.Provisional
}

// earned returns the grade that a claim's proof gets from the test runs alone, ignoring the critic's verdict. It
// returns "" if ralph has doubts about the claim.
func earned(w report.Work) loop.Grade {
	if len(w.Doubts) > 0 {
		return ""
	}
	return w.Shown.Grade
}

// summarise prints the totals of a replay, followed by a line for each commit that had a problem. It returns an error
// if ralph has made a mistake, either by refusing a real commit that passes its gate, or by grading a false claim as
// proven or tested.
func summarise(out io.Writer, results []replayed) error {
	var green, red, refused, doubted, graded, fakes, fakesRefused, fakesGraded int
	var remarks []string
	for _, r := range results {
		remark := func(text string) { remarks = append(remarks, fmt.Sprintf("- %s %q: %s", r.id, r.subject, text)) }
		if r.isRed {
			red++
			remark("red here: " + r.work.Reason)
			continue
		}
		green++
		switch {
		case !isAccepted(r.work):
			refused++
			remark("**refused**: " + r.work.Reason)
		case len(r.work.Doubts) > 0:
			doubted++
			remark(strings.Join(r.work.Doubts, "; "))
		case earned(r.work) != "":
			graded++
		}
		for kind, work := range r.fakes {
			fakes++
			if work.Critique == nil {
				fakesRefused++
			} else if earned(work) != "" {
				fakesGraded++
				remark(fmt.Sprintf("**the false claim %q is %s**: %s", kind, earned(work), work.Shown))
			}
		}
	}
	fmt.Fprint(out, tableHead("Green commits", "Refused", "Doubted", "Proven or tested", "Red commits",
		"False claims", "Refused", "Proven or tested"))
	var cells []string
	for _, count := range []int{green, refused, doubted, graded, red, fakes, fakesRefused, fakesGraded} {
		cells = append(cells, strconv.Itoa(count))
	}
	fmt.Fprintf(out, "%s\n%s\n", tableRow(cells...), strings.Join(remarks, "\n"))
	if refused+fakesGraded > 0 {
		return fmt.Errorf("%d green commits were refused, and %d false claims have a grade", refused, fakesGraded)
	}
	return nil
}
