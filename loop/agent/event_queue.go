package agent

import "sync"

// maxQueuedEvents is how many events may wait to be shown. If more arrive, the CLI's output is left unread until there
// is room, so that memory stays bounded.
const maxQueuedEvents = 256

// eventQueue passes an agent's events, in order, to the function that displays them. That function runs on its own
// goroutine, so that the parser can read on while an event is being displayed.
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
