package land

import (
	"ralph/loop"
	"ralph/loop/protect"
)

// batch collects events that must reach the journal together. A change of the list and the move of the loop's tree that
// it belongs to are such events. If the list changed first, an idle worker could begin a task that is open again on the
// old tree, which still has that task's work. The user of a batch must hold the files lock.
type batch struct {
	trusted *protect.Trusted
	// state is the loop's state after the events so far.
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

// taskFiles returns the trusted task files as they are after the events so far.
func (b *batch) taskFiles() (protect.TaskFiles, error) {
	_, files, err := b.trusted.Current()
	if err != nil || files.Goal.List == "" {
		return files, err
	}
	files.List, err = b.trusted.ListAt(b.state)
	return files, err
}

// record writes the batch to the journal, followed by the last events.
func (b *batch) record(last ...loop.Event) error {
	return b.trusted.Record(append(b.events, last...)...)
}
