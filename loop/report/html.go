package report

import (
	"bufio"
	_ "embed" // the page's template and style
	"fmt"
	"html/template"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

const (
	// maxBars limits the bars of the cost chart. In a longer loop, one bar stands for several iterations.
	maxBars = 100
	// maxCards is the most tasks that the page shows in full.
	maxCards = 1000
	// finest is the smallest width of a span on the timeline, as a percentage of the timeline's width.
	finest = 0.2
)

// page is the data for the HTML template: the report, and the values that are worked out for display.
type page struct {
	Report
	Style      template.CSS
	Name       string
	Title, Why string
	Tone       Tone
	Tiles      []Gauge
	Cards      []*Work
	LeftOut    int
	Lanes      [][]span
	Chart      chart
	Moments    []moment
	Abridged   string
}

// span is the bar of one turn or wait in a row of the timeline. Left and Width are percentages of the timeline's width.
type span struct {
	Left, Width  float64
	Class, Title string
}

type chart struct {
	Title, Peak, First, Last string
	Bars                     []bar
}

type bar struct {
	Height float64
	Tone   Tone
	Title  string
}

// HTML writes the report as one page that runs no script and loads nothing.
func (r Report) HTML(w io.Writer) error {
	tmpl, err := template.New("page").Funcs(template.FuncMap{
		"clean": Clean, "cost": Cost, "duration": Duration, "diff": diffHTML,
		"spans": spans, "odd": func(i int) bool { return i%2 == 1 },
		"clock": func(t time.Time) string { return Clock(t, r.StartedAt) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	moments := r.timeline()
	p := page{
		Report: r, Style: template.CSS(pageStyle), //nolint:gosec // our own embedded file
		Name: filepath.Base(r.Project), Tone: StatusTone(r.State),
		Tiles: gauges(r.state, r.UpdatedAt, r.CostIsPartial), Lanes: r.lanes(moments), Chart: r.chart(),
	}
	p.Title, p.Why = Heading(r.Summary)
	p.Moments, p.Abridged = latest(moments)
	p.Cards = r.ByNeed()
	p.LeftOut = max(len(p.Cards)-maxCards, 0)
	p.Cards = p.Cards[:len(p.Cards)-p.LeftOut]
	out := bufio.NewWriter(w)
	if err := tmpl.Execute(out, p); err != nil {
		return fmt.Errorf("write the page: %w", err)
	}
	return out.Flush()
}

// diffHTML renders the lines of a diff. It does not use the template, which takes many times as long for each line.
func diffHTML(patch Patch) template.HTML {
	var out strings.Builder
	for _, line := range patch.Lines() {
		if line.Tone == "" {
			out.WriteString(template.HTMLEscapeString(line.Text) + "\n")
		} else {
			fmt.Fprintf(&out, "<b class=\"%s\">%s\n</b>", line.Tone, template.HTMLEscapeString(line.Text))
		}
	}
	return template.HTML(out.String()) //nolint:gosec // each line has been escaped
}

// lanes lays out the timeline as rows, one for each worker. Waits go in the first row.
func (r Report) lanes(moments []moment) [][]span {
	whole := r.UpdatedAt.Sub(r.StartedAt)
	if whole <= 0 || len(moments) == 0 {
		return nil
	}
	percent := func(d time.Duration) float64 { return math.Round(1e4*float64(d)/float64(whole)) / 100 }
	lanes := make([][]span, max(len(r.state.Workers), 1))
	for _, m := range moments {
		lane, class := &lanes[0], "wait"
		if m.Turn != nil {
			lane, class = &lanes[min(max(m.Turn.Worker-1, 0), len(lanes)-1)], string(m.Tone)
		}
		left := min(percent(m.At.Sub(r.StartedAt)), 100-finest)
		if n := len(*lane); n > 0 && left-(*lane)[n-1].Left < finest && percent(m.Wall) <= finest {
			continue // The span would be hidden under the one before it.
		}
		title := Join(", ", m.What, m.Result, Duration(m.Wall))
		*lane = append(*lane, span{left, max(percent(m.Wall), finest), class, title})
	}
	return lanes
}

// chart returns a bar chart of each iteration's cost, or of its time if the loop's cost is zero or unknown. The chart
// is empty if the loop has fewer than two iterations.
func (r Report) chart() chart {
	if len(r.Iterations) < 2 {
		return chart{}
	}
	title, measure := "Cost", func(f Figures) (float64, string) { return value(f.CostUSD), Cost(f.CostUSD) }
	if value(r.CostUSD) == 0 {
		title, measure = "Time", func(f Figures) (float64, string) { return f.WallSeconds, Duration(f.Wall()) }
	}
	last := r.Iterations[len(r.Iterations)-1]
	c := chart{
		Title: title + " by iteration",
		First: strconv.Itoa(r.Iterations[0].Iteration),
		Last:  strconv.Itoa(last.Iteration),
	}
	peak := math.SmallestNonzeroFloat64
	for group := range slices.Chunk(r.Iterations, (len(r.Iterations)+maxBars-1)/maxBars) {
		height, label := measure(Total(group))
		b := bar{height, OutcomeTone(group[0].Outcome), fmt.Sprintf("Iteration %d: %s", group[0].Iteration, label)}
		if len(group) > 1 {
			b.Tone = Neutral
			b.Title = fmt.Sprintf("Iterations %d to %d: %s", group[0].Iteration, group[len(group)-1].Iteration, label)
		}
		c.Bars = append(c.Bars, b)
		if height > peak {
			peak, c.Peak = height, label
		}
	}
	for i := range c.Bars {
		c.Bars[i].Height = math.Round(1000*c.Bars[i].Height/peak) / 10
	}
	return c
}
