package agent

import "sync"

// maxQueuedEvents is how many events may wait to be shown. If more arrive, the CLI's output is left unread until there
// is room, so that memory stays bounded.
const maxQueuedEvents = 256

// eventQueue passes events in order to a function, on a goroutine of its own. Masking and drawing an event take about
// half as long as parsing it, so doing them beside the parsing lets ralph read heavy output sooner.
type eventQueue struct {
	events  chan Event
	showing sync.WaitGroup
}

func newEventQueue(show func(Event)) *eventQueue {
	q := &eventQueue{events: make(chan Event, maxQueuedEvents)}
	q.showing.Go(func() {
		for event := range q.events {
			show(event)
		}
	})
	return q
}

func (q *eventQueue) add(event Event) { q.events <- event }

// close returns when all the events have been shown. No event may be added after it.
func (q *eventQueue) close() {
	close(q.events)
	q.showing.Wait()
}
