package mcpserver

import (
	"cmp"
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/report"
)

const (
	defaultEvents = 50
	maxEventText  = 400
)

func readLog(_ context.Context, c call, args logArgs) (result, error) {
	l, err := c.project.Loop(c.loopID)
	if err != nil {
		return result{}, err
	}
	r, err := c.stateResult(l.Status())
	if err != nil {
		return result{}, err
	}

	r.Events = []event{}
	r.Cursor = &args.Cursor
	r.Next = ""
	for entry, err := range l.Journal.Entries(args.Cursor) {
		if err != nil {
			return result{}, err
		}
		if !report.IsBookkeeping(entry.Event) {
			longer := r
			longer.Events = append(longer.Events, eventOf(entry.Event))
			// An event that would make the page of results too large is left for the next page. But a page always takes
			// its first event, however large, so that the cursor moves on.
			tooLarge := len(r.Events) > 0 && quotedSize(longer) > maxBrief
			if tooLarge || len(r.Events) == cmp.Or(args.Limit, defaultEvents) {
				r.More = true
				break
			}
			r = longer
		}
		*r.Cursor = entry.Cursor
	}

	withActivity := r
	withActivity.Activity = c.project.activity(r.state)
	if !r.More && withActivity.fits() {
		return withActivity, nil
	}
	return r, nil
}

func eventOf(e loop.Event) event {
	line := event{
		At:      e.At.Truncate(time.Second),
		Text:    loop.Excerpt(report.Describe(e), maxEventText),
		Trouble: report.IsTrouble(e),
	}
	switch {
	case e.Judged != nil:
		line.RedGates = redGates(e.Judged.Gates)
	case e.Checked != nil:
		line.RedGates = redGates(e.Checked.Gates)
	}
	return line
}
