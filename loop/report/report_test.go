package report_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/report/reporttest"
)

func build(tb testing.TB, j *reporttest.Journal, tasks []loop.Task, manual ...string) report.Report {
	tb.Helper()
	r, err := report.Build(j.State, j.All, tasks, manual)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func page(tb testing.TB, r report.Report) string {
	tb.Helper()
	var html strings.Builder
	if err := r.HTML(&html); err != nil {
		tb.Fatal(err)
	}
	return html.String()
}

func TestMarkdown(t *testing.T) {
	j, tasks := reporttest.Night()
	reporttest.Golden(t, "night.md", build(t, j, tasks, "Try it on a phone").Markdown())
}

func TestPageKeepsTextAsTextAndLoadsNothing(t *testing.T) {
	j, tasks := reporttest.Night()
	html := page(t, build(t, j, tasks, reporttest.Hostile))
	for _, banned := range []string{"<script", "<key>", "\x1b", "owned", "src=", "href=", "url(", "ZgotmplZ"} {
		if strings.Contains(html, banned) {
			t.Errorf("the page holds %q", banned)
		}
	}
	for _, want := range []string{
		"&lt;script&gt;alert(1)&lt;/script&gt;", "1b2c3d4", "3 files &#43;120 -4", "pay_test.go:18",
		"approved: The skipped test",
		"new skip marker", "refs/ralph/0114-a1b2/US-3", `<i class="wait" style="left:13.26%;width:40.03%"`,
		`style="height:100%" title="Iteration 2: $1.02"`,
	} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

// Whatever a title holds, the document has the structure that it has with a harmless one.
func FuzzMarkdownKeepsTextAsText(f *testing.F) {
	for _, seed := range []string{reporttest.Hostile, "# h", "1. a", "- a", "---", "a\n\n# b", "`a` ``b``",
		"![i](http://x)", "> q", "a|b\\", "===", "~~~"} {
		f.Add(seed)
	}
	structure := func(tb testing.TB, words string) (kinds []ast.NodeKind) {
		j := reporttest.New(loop.Contract{Goal: loop.Goal{List: "x"}}, loop.Pins{})
		j.Iterate(loop.Task{ID: "@a", Title: words}, 1, loop.Judgement{Outcome: loop.Failed, Reason: words,
			Question: words, Evidence: loop.Evidence{Gates: []loop.GateResult{{Command: words}}}})
		source := text.NewReader([]byte(build(tb, j, nil, words).Markdown()))
		document := goldmark.New(goldmark.WithExtensions(extension.Table,
			extension.Strikethrough)).Parser().Parse(source)
		_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering && node.Kind() != ast.KindText && node.Kind() != ast.KindCodeSpan {
				kinds = append(kinds, node.Kind())
			}
			return ast.WalkContinue, nil
		})
		return kinds
	}
	f.Fuzz(func(t *testing.T, words string) {
		if report.OneLine(words) == "" {
			return
		}
		if got, want := structure(t, words), structure(t, "harmless"); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, want %v", words, got, want)
		}
	})
}

func TestStandings(t *testing.T) {
	a, b := loop.Task{ID: "a", Title: "A", Mark: loop.Open}, loop.Task{ID: "b", Title: "B", Mark: loop.Open}
	accepted := loop.Judgement{Outcome: loop.Accepted, Ticked: []string{"a"}, Commit: "abc"}
	tests := map[string]struct {
		history func(*reporttest.Journal)
		want    report.Standing
	}{
		"the host's list of a sandboxed loop is behind": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, accepted)
		}, report.Closed},
		"committed under a red gate": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, loop.Judgement{Outcome: loop.AcceptedProvisionally, Commit: "abc"})
		}, report.Provisional},
		"proved later": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, loop.Judgement{Outcome: loop.AcceptedProvisionally, Commit: "abc"})
			j.Add(0, loop.Event{Checked: &loop.Check{Ticked: []string{"a"}}})
		}, report.Closed},
		"rolled back": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, accepted)
			j.Add(0, loop.Event{RolledBack: &loop.Rollback{Tasks: []string{"a"}, Ref: "refs/ralph/x"}})
		}, report.Unfinished},
		"rolled back, and forward again": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, accepted)
			j.Add(0, loop.Event{RolledBack: &loop.Rollback{Tasks: []string{"a"}, Ref: "refs/ralph/x"}})
			j.Add(0, loop.Event{RolledBack: &loop.Rollback{Iteration: 1, Ticked: []string{"a"}}})
		}, report.Closed},
		"rolled back to before its tick": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, loop.Judgement{Outcome: loop.AcceptedProvisionally, Commit: "abc"})
			j.Add(0, loop.Event{Checked: &loop.Check{Ticked: []string{"a"}}})
			j.Add(0, loop.Event{RolledBack: &loop.Rollback{Iteration: 1, Tasks: []string{"a"},
				Provisional: []string{"a"}}})
		}, report.Provisional},
		"set aside, then reopened": {func(j *reporttest.Journal) {
			j.Iterate(a, 1, loop.Judgement{Outcome: loop.SetAside})
			j.Add(0, loop.Event{Reopened: &loop.Reopen{}})
		}, report.Unfinished},
		"skipped by a person": {func(j *reporttest.Journal) {
			j.Add(0, loop.Event{Skipped: &loop.Aside{Task: "a"}})
		}, report.Stuck},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			j := reporttest.New(loop.Contract{Goal: loop.Goal{List: "x"}}, loop.Pins{})
			tt.history(j)
			work := build(t, j, []loop.Task{a, b}).Work
			if len(work) != 2 || work[0].Standing != tt.want || work[1].Standing != report.NotStarted {
				t.Errorf("got %+v, want a %s and b not started", work, tt.want)
			}
			if landed := tt.want == report.Closed ||
				tt.want == report.Provisional; landed != (work[0].Commit == "abc") {
				t.Errorf("a is %s with the commit %q", tt.want, work[0].Commit)
			}
		})
	}
}

func TestAPromptThatWasRolledBackIsNotClosed(t *testing.T) {
	j := reporttest.New(loop.Contract{}, loop.Pins{})
	j.Iterate(loop.Task{ID: loop.PromptTask}, 1, loop.Judgement{Outcome: loop.Accepted, Commit: "abc"})
	j.Add(0, loop.Event{RolledBack: &loop.Rollback{Ref: "refs/ralph/x"}})
	if work := build(t, j, nil).Work[0]; work.Standing != report.Unfinished || work.Commit != "" {
		t.Errorf("got %+v", work)
	}
}

func TestOnlyWhatWaitsForAStuckTaskIsNeverPicked(t *testing.T) {
	open := func(id string, after ...string) loop.Task {
		return loop.Task{ID: id, Mark: loop.Open, DependsOn: after}
	}
	tasks := []loop.Task{
		open("a"), open("b", "a", "done"), open("d", "c"), open("c", "a", "blocked"), open("e", "skipped"),
		{ID: "done", Mark: loop.Done}, {ID: "blocked", Mark: loop.Blocked}, {ID: "skipped", Mark: loop.Skipped},
	}
	got := map[string][]report.Item{}
	for _, section := range build(t, reporttest.New(loop.Contract{Goal: loop.Goal{List: "x"}}, loop.Pins{}),
		tasks).Attention()[1:] {
		got[section.Title] = section.Items
	}
	want := map[string][]report.Item{
		"Not started": {{Text: "a"}, {Text: "b"}},
		"Never picked": {{Text: "d", Detail: "waits for c"}, {Text: "c", Detail: "waits for blocked"},
			{Text: "e", Detail: "waits for skipped"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPlanIsWrittenNotClosed(t *testing.T) {
	j := reporttest.New(loop.Contract{Goal: loop.Goal{Preset: loop.PresetPlan}}, loop.Pins{})
	j.Iterate(loop.Task{ID: loop.PromptTask, Title: "Write the plan"}, 1, loop.Judgement{Outcome: loop.Accepted})
	want := report.Section{Title: "Written", Tone: report.Good, Items: []report.Item{{Text: "IMPLEMENTATION_PLAN.md"}}}
	if got := build(t, j, nil).Closed(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestParallelWorkIsInOrderAndOnNamedBranches(t *testing.T) {
	j := &reporttest.Journal{State: loop.State{Aside: []loop.Aside{{Task: "a", Ref: "refs/heads/ralph/x-a"}}}}
	var file strings.Builder
	for _, n := range []int{2, 1} {
		e := loop.Event{Judged: &loop.Judgement{Turn: loop.Turn{Iteration: n, Task: "a"}, Outcome: loop.Failed}}
		j.Events = append(j.Events, e)
		report.NewMetrics(&file).Event(j.State, e)
	}
	r := build(t, j, nil)
	read, err := report.ParseMetrics(file.String())
	if err != nil || read[0].Iteration != 1 || r.Iterations[0].Iteration != 1 || r.Work[0].Ref != "ralph/x-a" {
		t.Errorf("the file gives %+v, %v; the journal %+v and %+v", read, err, r.Iterations, r.Work)
	}
}

func TestThePageHasTheStateLargeAndTheReasonBelow(t *testing.T) {
	state := loop.State{ID: "x", End: loop.End{Status: loop.StatusLimit, Reason: "reached the limit of 2 iterations"}}
	want := "Stopped at a limit</h1>\n  <p class=\"why\">Reached the limit of 2 iterations</p>"
	if html := page(t, build(t, &reporttest.Journal{State: state}, nil)); !strings.Contains(html, want) {
		t.Errorf("the page lacks %q", want)
	}
}

func TestAClosedTaskHasTheDiffstatOfItsCommit(t *testing.T) {
	j := reporttest.New(loop.Contract{}, loop.Pins{})
	task, stat := loop.Task{ID: loop.PromptTask}, loop.Stat{Files: 1, Insertions: 1, Deletions: 1}
	j.Iterate(task, 1, loop.Judgement{Outcome: loop.Failed, Stat: stat})
	j.Iterate(task, 1, loop.Judgement{Outcome: loop.Accepted, Stat: stat})
	if got := build(t, j, nil).Work[0].Stat(); got != stat {
		t.Errorf("got %+v, want %+v", got, stat)
	}
}

func TestARepeatedEditIsListedOnce(t *testing.T) {
	j := reporttest.New(loop.Contract{}, loop.Pins{})
	for _, saved := range []string{"first", "second", ""} {
		j.Add(0, loop.Event{Undid: &loop.Undo{Path: "check.sh", Why: "it is protected", Saved: saved}})
	}
	want := []report.Item{{Text: "check.sh", Detail: "it is protected, 3 times", Place: "second"}}
	if got := build(t, j, nil).Attention()[0].Items; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCostIsAFloorIfAnAgentReportsNone(t *testing.T) {
	j := reporttest.New(loop.Contract{Limits: loop.Limits{CostUSD: 5}}, loop.Pins{})
	j.Iterate(loop.Task{ID: loop.PromptTask}, 2, loop.Judgement{Outcome: loop.Progressed})
	j.Add(0, loop.Event{Began: &loop.Turn{Seq: 2, Iteration: 2, Task: loop.PromptTask,
		Budget: loop.Budget{CostUSD: 4.9}}})
	j.Add(0, loop.Event{Ran: &loop.Run{Usage: loop.Usage{Output: 5}}})
	if got := build(t, j, nil).Markdown(); !strings.Contains(got, "at least $0.10") {
		t.Errorf("got\n%s", got)
	}
	if got := report.Gauges(j.State, j.Now)[2]; got.Used != "at least $0.10" || got.Of != "of $5.00" {
		t.Errorf("the gauge is %+v", got)
	}
}

func TestNextCommand(t *testing.T) {
	limit, blocked := loop.End{Status: loop.StatusLimit}, loop.End{Status: loop.StatusBlocked}
	tests := []struct {
		state loop.State
		want  string
	}{
		{loop.State{End: loop.End{Status: loop.StatusRunning}}, "ralph watch"},
		{loop.State{End: loop.End{Status: loop.StatusInterrupted}}, "ralph resume"},
		{loop.State{End: loop.End{Status: loop.StatusCompleted},
			Contract: loop.Contract{Goal: loop.Goal{Preset: loop.PresetPlan}}}, "ralph build"},
		{loop.State{End: loop.End{Status: loop.StatusCompleted}, Branch: "main", Iteration: 1}, "ralph diff"},
		{loop.State{End: loop.End{Status: loop.StatusCompleted}, Unmerged: loop.NotMerged,
			Contract: loop.Contract{SCM: loop.SCM{Commit: true}}}, "ralph merge"},
		{loop.State{End: limit, Iteration: 20, Contract: loop.Contract{Limits: loop.Limits{Iterations: 20,
			CostUSD: 5}}}, "ralph resume --max-iterations 40"},
		{loop.State{End: limit, Elapsed: time.Hour, Usage: loop.Usage{CostUSD: new(5.2)},
			Contract: loop.Contract{Limits: loop.Limits{Time: time.Hour, CostUSD: 5}}},
			"ralph resume --max-time 2h --max-cost 10"},
		{loop.State{End: limit, Elapsed: 2050 * time.Millisecond,
			Contract: loop.Contract{Limits: loop.Limits{Time: 2 * time.Second}}}, "ralph resume --max-time 4s"},
		{loop.State{End: limit, Usage: loop.Usage{CostUSD: new(1.9)},
			Contract: loop.Contract{Limits: loop.Limits{CostUSD: 1}}}, "ralph resume --max-cost 4"},
		{loop.State{End: limit, Unreported: 1, Contract: loop.Contract{Limits: loop.Limits{CostUSD: 1}}},
			"ralph resume --max-cost 2"},
		{loop.State{End: blocked, Blocker: "not logged in", Aside: []loop.Aside{{Task: "a"}}}, "ralph resume"},
		{loop.State{End: blocked, Aside: []loop.Aside{{Task: loop.PromptTask}}}, "ralph tasks answer 'ADVICE'"},
		{loop.State{End: blocked, Aside: []loop.Aside{{Task: "-it's $(x)"}}},
			`ralph tasks answer -- '-it'\''s $(x)' 'ADVICE'`},
		{loop.State{End: blocked, Aside: []loop.Aside{{Task: "a"}, {Task: "b", Question: "Which?"}}},
			"ralph tasks answer b 'ANSWER'"},
	}
	for _, tt := range tests {
		if got := build(t, &reporttest.Journal{State: tt.state}, nil).Next; got != tt.want {
			t.Errorf("next is %q, want %q", got, tt.want)
		}
	}
}

func TestDamageIsReported(t *testing.T) {
	damage := errors.New("line 3 is damaged")
	_, err := report.Build(loop.State{}, func(yield func(loop.Event, error) bool) {
		yield(loop.Event{}, damage)
	}, nil, nil)
	if !errors.Is(err, damage) {
		t.Errorf("got %v, want %v", err, damage)
	}
}

func TestMetricsAddUpToTheLoop(t *testing.T) {
	j, tasks := reporttest.Night()
	var file bytes.Buffer
	metrics := report.NewMetrics(&file)
	for _, e := range j.Events {
		metrics.Event(j.State, e)
	}
	var want bytes.Buffer
	iterations := build(t, j, tasks).Iterations
	total := report.Total(iterations)
	for _, metric := range iterations {
		if err := json.NewEncoder(&want).Encode(metric); err != nil {
			t.Fatal(err)
		}
	}
	if file.String() != want.String() || strings.Count(file.String(), "\n") != 5 {
		t.Errorf("metrics.jsonl has\n%s\nbut the journal gives\n%s", &file, &want)
	}
	// The two cents of the turn that met a usage limit are in the next iteration.
	if *total.CostUSD != 2.92 || total.Usage().Tokens() != j.State.Usage.Tokens() || total.TasksClosed != 2 ||
		total.Tools["Bash"] != 58 {
		t.Errorf("the totals are %+v at $%v", total, *total.CostUSD)
	}
}

func TestMetricsAreNullWhereUnknown(t *testing.T) {
	var file strings.Builder
	metrics, state := report.NewMetrics(&file), loop.State{Contract: loop.Contract{Driver: loop.DriverSelf}}
	at := time.Date(2026, 1, 1, 0, 1, 0, 0, time.UTC)
	// The turn began in another process, so this one sees only its end.
	metrics.Event(state, loop.Event{At: at, Ran: &loop.Run{Wall: time.Minute}})
	metrics.Event(state, loop.Event{At: at.Add(time.Second),
		Judged: &loop.Judgement{Turn: loop.Turn{Iteration: 1, Task: loop.PromptTask}, Outcome: loop.Accepted}})
	want := `{"iteration":1,"task":"@prompt","title":"","worker":1,"role":"worker","agent":"self",` +
		`"outcome":"accepted","started_at":"2026-01-01T00:00:00Z","noop":true,"wall_seconds":61,"api_seconds":null,` +
		`"turns":null,"cost_usd":null,"tokens_in":null,"tokens_out":null,"tokens_cached":null,"commits":null,` +
		`"files":null,"insertions":null,"deletions":null,` +
		`"tasks_closed":1,"tools":null,"tool_errors":null}` + "\n"
	if file.String() != want {
		t.Errorf("got  %swant %s", &file, want)
	}
}

func FuzzParseMetrics(f *testing.F) {
	f.Add(`{"iteration":1,"outcome":"accepted","cost_usd":0.5,"tools":{"Bash":2}}` + "\r\n\r\n")
	f.Add(`{"iteration":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		metrics, err := report.ParseMetrics(text)
		if err != nil {
			return
		}
		var again strings.Builder
		for _, metric := range metrics {
			if err := json.NewEncoder(&again).Encode(metric); err != nil {
				t.Skip(err)
			}
		}
		if reread, err := report.ParseMetrics(again.String()); err != nil ||
			!reflect.DeepEqual(report.Total(reread).Stat(), report.Total(metrics).Stat()) {
			t.Errorf("%q was written as %q, and read back as %+v, %v", text, &again, reread, err)
		}
	})
}

func TestPageOfALongLoopStaysSmall(t *testing.T) {
	html := page(t, build(t, reporttest.Long(3000), nil))
	if len(html) > 1<<20 || !strings.Contains(html, "Iterations 2971 to 3000") ||
		!strings.Contains(html, "The other 2000 are left out") {
		t.Errorf("the page has %d bytes, or does not say what it leaves out", len(html))
	}
}
