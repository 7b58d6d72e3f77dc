package land

import (
	"ralph/loop"
	"ralph/loop/protect"
)

// batch collects events that must reach the journal together, such as the event that opens a task again and the event
// that removes its work from the loop's tree. If the task were opened first, an idle worker could begin it on the old
// tree, which still has the task's work. Hold the files lock while using a batch.
type batch struct {
	trusted *protect.Trusted
	// state is the loop's state with the batch's events applied to it.
	state  loop.State
	events []loop.Event
}

func (q *Queue) newBatch() (*batch, error) {
	s, err := q.loop.State()
	return &batch{trusted: q.trusted, state: s}, err
}

func (b *batch) add(events ...loop.Event) {
	for _, event := range events {
		b.state = b.state.Apply(event)
	}
	b.events = append(b.events, events...)
}

// taskFiles returns the trusted task files as they will be once the batch's events have been recorded.
func (b *batch) taskFiles() (protect.TaskFiles, error) {
	_, files, err := b.trusted.Current()
	if err != nil || files.Goal.List == "" {
		return files, err
	}
	files.List, err = b.trusted.ListAt(b.state)
	return files, err
}

// record writes the batch's events to the journal, followed by the events in `last`.
func (b *batch) record(last ...loop.Event) error {
	return b.trusted.Record(append(b.events, last...)...)
}
