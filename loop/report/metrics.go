package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/loop"
)

// Metric holds the measurements of one judged turn. It is one line of metrics.jsonl.
type Metric struct {
	Iteration int          `json:"iteration"`
	Task      string       `json:"task"`
	Title     string       `json:"title"`
	Worker    int          `json:"worker"` // Workers are numbered from 1.
	Role      loop.Role    `json:"role"`
	Agent     string       `json:"agent"`
	Outcome   loop.Outcome `json:"outcome"`
	StartedAt time.Time    `json:"started_at"`
	// NoOp says that the turn changed nothing.
	NoOp bool `json:"noop"`
	Figures
}

// Figures are the measures of a turn that can be added up. A nil field means that the figure is unknown.
type Figures struct {
	// WallSeconds is the time from the start of the turn to its judgement, so it includes the gates and the critic.
	WallSeconds float64  `json:"wall_seconds"`
	APISeconds  *float64 `json:"api_seconds"`
	Turns       *int     `json:"turns"`
	CostUSD     *float64 `json:"cost_usd"`
	// TokensIn includes TokensCached.
	TokensIn     *int64         `json:"tokens_in"`
	TokensOut    *int64         `json:"tokens_out"`
	TokensCached *int64         `json:"tokens_cached"`
	Commits      *int           `json:"commits"`
	Files        *int           `json:"files"`
	Insertions   *int           `json:"insertions"`
	Deletions    *int           `json:"deletions"`
	TasksClosed  int            `json:"tasks_closed"`
	Tools        map[string]int `json:"tools"`
	ToolErrors   *int           `json:"tool_errors"`
}

// Wall is WallSeconds as a duration.
func (f Figures) Wall() time.Duration { return time.Duration(f.WallSeconds * float64(time.Second)) }

// Usage returns the cost and the tokens as a [loop.Usage].
func (f Figures) Usage() loop.Usage {
	cached := value(f.TokensCached)
	return loop.Usage{CostUSD: f.CostUSD, Input: value(f.TokensIn) - cached, CacheRead: cached,
		Output: value(f.TokensOut)}
}

// Stat returns the size of the change, in commits, files and lines.
func (f Figures) Stat() loop.Stat {
	return loop.Stat{Commits: value(f.Commits), Files: value(f.Files), Insertions: value(f.Insertions),
		Deletions: value(f.Deletions)}
}

// ToolCalls counts the calls of every tool.
func (f Figures) ToolCalls() int {
	total := 0
	for _, calls := range f.Tools {
		total += calls
	}
	return total
}

// add adds the figures of g to f. A figure in f stays unknown only if it is unknown in both f and g.
func (f *Figures) add(g Figures) {
	f.WallSeconds = round(f.WallSeconds + g.WallSeconds)
	f.TasksClosed += g.TasksClosed
	add(&f.APISeconds, g.APISeconds)
	add(&f.Turns, g.Turns)
	add(&f.CostUSD, g.CostUSD)
	add(&f.TokensIn, g.TokensIn)
	add(&f.TokensOut, g.TokensOut)
	add(&f.TokensCached, g.TokensCached)
	add(&f.Commits, g.Commits)
	add(&f.Files, g.Files)
	add(&f.Insertions, g.Insertions)
	add(&f.Deletions, g.Deletions)
	add(&f.ToolErrors, g.ToolErrors)
	for name, calls := range g.Tools {
		if f.Tools == nil {
			f.Tools = map[string]int{}
		}
		f.Tools[name] += calls
	}
}

// Total adds up the figures of metrics.
func Total(metrics []Metric) Figures {
	var total Figures
	for i := range metrics {
		total.add(metrics[i].Figures)
	}
	return total
}

func add[N int | int64 | float64](sum **N, part *N) {
	if part != nil {
		*sum = new(N(round(float64(value(*sum) + *part))))
	}
}

// round rounds x to six decimal places, which removes the small errors that come from adding floats.
func round(x float64) float64 { return math.Round(x*1e6) / 1e6 }

func value[N int | int64 | float64](p *N) N {
	if p == nil {
		return 0
	}
	return *p
}

func figuresOf(run loop.Run) Figures {
	u := run.Usage
	f := Figures{CostUSD: u.CostUSD}
	if u.API > 0 {
		f.APISeconds = new(u.API.Seconds())
	}
	if u.Turns > 0 {
		f.Turns = &u.Turns
	}
	if u.Tokens() > 0 {
		f.TokensIn, f.TokensOut, f.TokensCached = new(u.Tokens()-u.Output), &u.Output, &u.CacheRead
	}
	if len(run.Tools) > 0 {
		f.Tools, f.ToolErrors = make(map[string]int, len(run.Tools)), new(0)
		for _, tool := range run.Tools {
			f.Tools[tool.Name] += tool.Calls
			*f.ToolErrors += tool.Errors
		}
	}
	return f
}

// Meter reads a loop's events in order, and makes a [Metric] for each judged turn. The zero value is ready to use.
type Meter struct {
	// open maps each worker's number to the measurements collected since its last judged turn. They cover every run of
	// the agent and the critic, even a run that a rate limit or an outage cut short.
	open map[int]Metric
}

// Add takes the next event of a loop. If the event is a judgement, Add returns the metric of the judged turn.
func (m *Meter) Add(contract loop.Contract, e loop.Event) (Metric, bool) {
	if m.open == nil {
		m.open = map[int]Metric{}
	}
	switch {
	case e.Began != nil:
		metric := m.open[e.Began.Worker]
		metric.StartedAt = e.At
		m.open[e.Began.Worker] = metric
	case e.Ran != nil:
		metric := m.open[e.Ran.Worker]
		if metric.StartedAt.IsZero() { // Another process began the turn.
			metric.StartedAt = e.At.Add(-e.Ran.Wall)
		}
		metric.add(figuresOf(*e.Ran))
		m.open[e.Ran.Worker] = metric
	case e.Judged != nil:
		return m.close(contract, e.At, e.Judged), true
	}
	return Metric{}, false
}

func (m *Meter) close(contract loop.Contract, at time.Time, j *loop.Judgement) Metric {
	turn := j.Turn
	metric := m.open[turn.Worker]
	delete(m.open, turn.Worker)
	if metric.StartedAt.IsZero() {
		metric.StartedAt = at
	}
	metric.Iteration, metric.Task, metric.Title = turn.Iteration, turn.Task, turn.Title
	metric.Worker, metric.Role, metric.Agent = turn.Worker+1, turn.Role(), agentName(contract, turn)
	metric.Outcome, metric.NoOp, metric.TasksClosed = j.Outcome, !j.Changed, len(j.Ticked)
	if j.Outcome == loop.Accepted && turn.Task == loop.PromptTask {
		metric.TasksClosed = 1
	}
	metric.WallSeconds = max(at.Sub(metric.StartedAt), 0).Round(time.Millisecond).Seconds()
	// These figures stay nil outside a git repository, where the size of a change is unknown.
	if stat := j.Stat; j.Tree.Tree != "" || stat != (loop.Stat{}) {
		metric.Commits, metric.Files = &stat.Commits, &stat.Files
		metric.Insertions, metric.Deletions = &stat.Insertions, &stat.Deletions
	}
	return metric
}

// agentName returns the name of the agent that took the turn. If the loop is not driven by ralph's runner, ralph did
// not start the agent, so agentName returns the kind of driver instead.
func agentName(contract loop.Contract, turn loop.Turn) string {
	if contract.Driver == loop.DriverRunner && turn.Agent >= 0 && turn.Agent < len(contract.Agents) {
		return contract.Agents[turn.Agent].String()
	}
	return string(contract.Driver)
}

// Metrics writes metrics.jsonl. It is safe for concurrent use.
type Metrics struct {
	mu    sync.Mutex
	meter Meter
	out   io.Writer
}

// NewMetrics returns a Metrics that writes to w.
func NewMetrics(w io.Writer) *Metrics { return &Metrics{out: w} }

// Event takes the next event of a loop, and writes a line of metrics if the event is a judgement. An error in writing
// is ignored, because the journal has the same figures.
func (m *Metrics) Event(state loop.State, e loop.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if metric, ok := m.meter.Add(state.Contract, e); ok {
		_ = json.NewEncoder(m.out).Encode(metric)
	}
}

// ParseMetrics reads the text of a metrics.jsonl.
func ParseMetrics(text string) ([]Metric, error) {
	metrics, number := []Metric{}, 0
	for line := range strings.Lines(text) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		var metric Metric
		if err := json.Unmarshal([]byte(line), &metric); err != nil || metric.Outcome == "" {
			return nil, fmt.Errorf("line %d is not the record of an iteration", number)
		}
		metrics = append(metrics, metric)
	}
	sortMetrics(metrics)
	return metrics, nil
}

// sortMetrics puts iterations in the order of their numbers. Parallel iterations may be judged in any order.
func sortMetrics(metrics []Metric) {
	slices.SortStableFunc(metrics, func(a, b Metric) int { return a.Iteration - b.Iteration })
}
