package loop_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ralph/loop"
)

// station plays the claims of some tasks through a queue, one small step at a time and in any order. A tree is the
// names of the changes in it. Only the queue keeps a red tree from landing, since no step falls back on the tip.
type station struct {
	*rapid.T
	queue  loop.Queue
	window int
	tip    string
	claims []*claim
	// clashes holds the pairs of changes that are red together. A pair of one change with itself is red alone.
	clashes [][2]string
	// colliding says that a gate may fail for no other reason than that another runs.
	colliding      bool
	landed, blamed []string
	runs           int
}

type claim struct {
	name   string
	worker int
	stage  stage
	place  loop.Place
	isRed  bool
	// isRejected says that its critic objects.
	isRejected bool
}

type stage int

const (
	outside stage = iota
	waiting
	entered
	running
	ran
	retrying
	reviewed
	concluding
	gone
)

func newStation(t *rapid.T) *station {
	s := &station{T: t, window: rapid.IntRange(1, 6).Draw(t, "window"), colliding: rapid.Bool().Draw(t, "colliding")}
	for i := range rapid.IntRange(1, 8).Draw(t, "claims") {
		s.claims = append(s.claims, &claim{name: fmt.Sprint("t", i), worker: i, isRejected: s.oneIn(8)})
	}
	for range rapid.IntRange(0, 3).Draw(t, "clashes") {
		s.clashes = append(s.clashes, [2]string{s.any().name, s.any().name})
	}
	return s
}

func (s *station) oneIn(n int) bool { return rapid.IntRange(1, n).Draw(s.T, "chance") == n }

func (s *station) any() *claim { return rapid.SampledFrom(s.claims).Draw(s.T, "claim") }

func (s *station) isRed(tree string) bool {
	changes := strings.Fields(tree)
	return slices.ContainsFunc(s.clashes, func(pair [2]string) bool {
		return slices.Contains(changes, pair[0]) && slices.Contains(changes, pair[1])
	})
}

// hasCompany reports whether the gates of another claim that still has its place are running.
func (s *station) hasCompany(c *claim) bool {
	return slices.ContainsFunc(s.claims, func(other *claim) bool {
		return other != c && other.stage == running && s.queue.Next(other.worker, s.window).HasPlace
	})
}

func (s *station) reach(c *claim, stage stage, phase loop.Phase) {
	c.stage, c.place.Phase = stage, phase
	s.queue = s.queue.Update(c.place)
}

// step moves a claim on, and reports whether it could.
func (s *station) step(c *claim) bool {
	outlook := s.queue.Next(c.worker, s.window)
	switch {
	case c.stage == gone, c.stage == waiting && !outlook.MayEnter:
		return false
	case c.stage == outside:
		c.stage, s.queue = waiting, s.queue.Join(loop.Turn{Seq: c.worker, Worker: c.worker})
	case c.stage == waiting:
		c.stage, c.place, s.queue = entered, loop.Place{Worker: c.worker}, s.queue.Enter(c.worker)
	case !outlook.HasPlace:
		s.leave(c, outside)
	case c.stage == entered:
		base := s.tip
		if outlook.Ahead != nil {
			base = outlook.Ahead.Tree.Tree
		}
		c.place.Tree.Tree = base + " " + c.name
		s.runs++
		s.reach(c, running, loop.Checking)
	case c.stage == running:
		c.stage, c.isRed = ran, s.isRed(c.place.Tree.Tree) || s.colliding && s.hasCompany(c) && s.oneIn(2)
	case c.stage == ran && !outlook.MayWeigh, c.stage == concluding && !outlook.MayConclude:
		return false
	case c.stage == ran && c.isRed:
		s.reach(c, retrying, loop.Retrying)
	case c.stage == retrying && s.hasCompany(c):
		s.Fatalf("%s is not alone when it is tried again", c.name)
	case c.stage == retrying && s.isRed(c.place.Tree.Tree), c.stage == reviewed && c.isRejected:
		s.reach(c, concluding, loop.Refused)
	case c.stage == ran, c.stage == retrying:
		s.reach(c, reviewed, loop.Passed)
	case c.stage == reviewed:
		s.reach(c, concluding, loop.Passed)
	default:
		s.conclude(c)
	}
	return true
}

func (s *station) conclude(c *claim) {
	tree := s.tip + " " + c.name
	switch {
	case c.place.Tree.Tree != tree:
		s.Fatalf("%s was checked on %q, and is judged on %q", c.name, c.place.Tree.Tree, tree)
	case c.place.Phase == loop.Refused && !s.isRed(tree) && !c.isRejected:
		s.Fatalf("%s is blamed, although %q is green", c.name, tree)
	case c.place.Phase == loop.Refused:
		s.blamed = append(s.blamed, c.name)
		s.leave(c, gone)
	case s.isRed(tree), c.isRejected:
		s.Fatalf("%q lands, although it is red or rejected", tree)
	default:
		s.tip, s.landed, c.stage = tree, append(s.landed, c.name), gone
		s.queue = s.queue.Leave(c.worker, true)
	}
}

func (s *station) leave(c *claim, then stage) {
	c.stage, s.queue = then, s.queue.Leave(c.worker, false)
}

// meddle is what accidents do to a queue.
func (s *station) meddle() {
	switch c := s.any(); rapid.IntRange(0, 2).Draw(s.T, "accident") {
	case 0: // The process dies, or the loop is cancelled, and it is resumed.
		s.queue = loop.Queue{}
		for _, c := range s.claims {
			if c.stage != gone {
				c.stage = outside
			}
		}
	case 1: // A claim's critic is held up, or its check meets an error.
		if c.stage != gone {
			s.leave(c, outside)
		}
	default:
		s.window = rapid.IntRange(1, 6).Draw(s.T, "window")
	}
}

// finish steps the claims in any order until none can move.
func (s *station) finish() {
	for steps := 0; ; steps++ {
		first := s.any().worker
		if !slices.ContainsFunc(slices.Concat(s.claims[first:], s.claims[:first]), s.step) {
			return
		}
		if steps > 5000 {
			s.Fatal("the queue does not come to an end")
		}
	}
}

func TestNoOrderOfResultsInTheQueueBreaksThePromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStation(t)
		for range rapid.IntRange(0, 150).Draw(t, "steps") {
			if s.oneIn(30) {
				s.meddle()
			} else {
				s.step(s.any())
			}
		}
		s.finish()
		judged := slices.Sorted(slices.Values(slices.Concat(s.landed, s.blamed)))
		for i, c := range s.claims {
			if len(judged) != len(s.claims) || judged[i] != c.name {
				t.Fatalf("not every claim was judged once: %v landed, and %v were blamed", s.landed, s.blamed)
			}
		}
	})
}

func TestClaimsThatAllPassAreCheckedOnceEach(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStation(t)
		s.clashes, s.colliding = nil, false
		for _, c := range s.claims {
			c.isRejected = false
		}
		s.finish()
		if len(s.landed) != len(s.claims) || s.runs != len(s.claims) {
			t.Fatalf("%d of %d claims landed in %d runs", len(s.landed), len(s.claims), s.runs)
		}
	})
}

func TestNoMoreClaimsAreCheckedThanTheWindowHolds(t *testing.T) {
	var q loop.Queue
	for worker := range 3 {
		q = q.Join(loop.Turn{Seq: worker, Worker: worker})
	}
	for worker, want := range []bool{true, true, false} {
		if got := q.Next(worker, 2).MayEnter; got != want {
			t.Fatalf("whether claim %d may enter is %v", worker, got)
		} else if got {
			q = q.Enter(worker).Update(loop.Place{Worker: worker, Phase: loop.Checking})
		}
	}
	if q = q.Update(loop.Place{Worker: 1, Phase: loop.Refused}); !q.Next(2, 2).MayEnter {
		t.Error("a refused claim takes up room in the window")
	}
}

// parallelLoop is a loop with a list that has had its baseline.
func parallelLoop(parallel loop.Parallel) loop.State {
	contract := loop.Contract{Goal: loop.Goal{List: "list"}, Parallel: parallel, Workspace: loop.Worktree}
	s := loop.State{}.Apply(loop.Event{Started: &loop.Start{ID: "id", Contract: contract}})
	return s.Apply(loop.Event{Checked: &loop.Check{}})
}

func TestTheWindowShrinksAfterFailuresAndGrowsAfterLandings(t *testing.T) {
	s := parallelLoop(loop.Parallel{Workers: 8})
	failed := loop.Judgement{Outcome: loop.Failed, Evidence: loop.Evidence{Claimed: true}}
	landed := loop.Judgement{Outcome: loop.Accepted}
	collided := loop.Judgement{Outcome: loop.Accepted, Evidence: loop.Evidence{Gates: []loop.GateResult{{Flaky: true}}}}
	unclaimed := loop.Judgement{Outcome: loop.Failed}
	var windows []int
	for _, j := range []loop.Judgement{landed, unclaimed, failed, collided, failed, failed, landed, landed} {
		s = s.Apply(loop.Event{Judged: &j})
		windows = append(windows, s.Window())
	}
	if want := []int{8, 8, 4, 2, 1, 1, 2, 3}; !slices.Equal(windows, want) {
		t.Errorf("the windows are %v, want %v", windows, want)
	}
}

// beginAll begins every turn that may begin, and returns their tasks.
func beginAll(s *loop.State, list []loop.Task) string {
	var begun []string
	for worker := range s.Workers {
		if step := s.Next(loop.Situation{Worker: worker, List: list}); step.Do == loop.Begin {
			*s, begun = s.Apply(loop.Event{Began: &step.Turn}), append(begun, step.Turn.Task)
		}
	}
	return strings.Join(begun, " ")
}

func TestAnAgentTakesTheNextTaskWhileAClaimIsInTheQueue(t *testing.T) {
	var list []loop.Task
	for _, id := range strings.Fields("a b c d e") {
		list = append(list, loop.Task{ID: id, Mark: loop.Open})
	}
	s := parallelLoop(loop.Parallel{Workers: 2, Window: 1})
	claim := func(worker int) loop.Event {
		return loop.Event{Ran: &loop.Run{Worker: worker, Claimed: true, Ending: loop.Ending{Kind: loop.Finished}}}
	}
	for _, test := range []struct {
		name  string
		event loop.Event
		want  string
	}{
		{"the start", loop.Event{Steered: "go"}, "a b"},
		{"a claim", claim(0), "c"},
		{"its failure, while two agents work", loop.Event{Judged: &loop.Judgement{Outcome: loop.Failed}}, ""},
		{"another claim", claim(1), "a"},
		{"a claim for which the window has no room", claim(2), ""},
	} {
		if s = s.Apply(test.event); beginAll(&s, list) != test.want {
			t.Fatalf("after %s, not just %q began: %s", test.name, test.want, asJSON(s.Workers))
		}
	}
}

func TestTheLongestChainStartsFirstWhereTheListAllows(t *testing.T) {
	for _, test := range []struct {
		name    string
		workers int
		change  func(list []loop.Task)
		want    string
	}{
		{"in parallel", 2, func([]loop.Task) {}, "long short"},
		{"one worker", 1, func([]loop.Task) {}, "alone"},
		{"a priority", 2, func(list []loop.Task) { list[0].Priority = -1 }, "alone long"},
		{"an earlier stage", 2, func(list []loop.Task) { list[0].Stage = 1 }, "alone"},
		{"a chain that is done", 2, func(list []loop.Task) { list[5].Mark = loop.Done }, "short long"},
		{"a circle", 2, func(list []loop.Task) { list[4].DependsOn = []string{"long", "l2"} }, "long short"},
	} {
		list := []loop.Task{
			{ID: "alone"}, {ID: "short"}, {ID: "s1", DependsOn: []string{"short"}},
			{ID: "long"}, {ID: "l1", DependsOn: []string{"long"}}, {ID: "l2", DependsOn: []string{"l1"}},
		}
		for i := range list {
			list[i].Mark = loop.Open
		}
		test.change(list)
		s := parallelLoop(loop.Parallel{Workers: test.workers})
		if got := beginAll(&s, list); got != test.want {
			t.Errorf("%s: %q began, want %q", test.name, got, test.want)
		}
	}
}
