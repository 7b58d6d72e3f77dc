package tasks

import (
	"cmp"
	"slices"
)

// matchTasks works out which task of the edited list each old task has become. The parameter `own` is the id of the
// agent's task. The result `match` has one element for each old task, which is the task's index in `edited`, or -1 if
// the task is gone. The result `fresh` holds the edited tasks that match no old task.
func matchTasks(old, edited []*item, own string) (match []int, fresh []*item) {
	match = slices.Repeat([]int{-1}, len(old))
	taken := make([]bool, len(edited))
	unmatched := func() (indexes []int) {
		for j := range edited {
			if !taken[j] {
				indexes = append(indexes, j)
			}
		}
		return indexes
	}

	// Tasks are first matched by what they ask for. The remaining tasks are then matched by their file or id.
	keys := []func(*item) string{
		func(it *item) string { return it.requirements },
		func(it *item) string { return cmp.Or(it.taskFile, it.baseID()) },
	}
	for _, key := range keys {
		waiting := newQueueSet(unmatched(), func(j int) string { return key(edited[j]) })
		for i, was := range old {
			if match[i] >= 0 {
				continue
			}
			if j, ok := waiting.pop(key(was)); ok {
				match[i] = j
				taken[j] = true
			}
		}
	}

	matchReworded(old, edited, own, match, taken)
	for _, j := range unmatched() {
		fresh = append(fresh, edited[j])
	}
	return match, fresh
}

// matchReworded finds the tasks that the agent has reworded. It matches an old task that has no match yet with an
// unmatched edited task at the same position. It records each match in two slices: `match` holds each old task's index
// in `edited`, and `taken` says which edited tasks have a match.
//
// At the end of a section, the edited task may instead be a new task, in a copy that was made before the old task was
// added. There the two tasks match only if the old task is the agent's own, whose id is `own`, or if their titles are
// alike.
func matchReworded(old, edited []*item, own string, match []int, taken []bool) {
	// followed[i] reports that a later task in the same section has a match.
	followed := make([]bool, len(old))
	for i := len(old) - 2; i >= 0; i-- {
		followed[i] = old[i+1].section == old[i].section && (match[i+1] >= 0 || followed[i+1])
	}

	next := 0
	for i, was := range old {
		isReplaced := match[i] < 0 && was.taskFile == "" &&
			next < len(edited) && !taken[next] && was.section == edited[next].section
		if isReplaced && (followed[i] || was.ID == own || resembles(was.Title, edited[next].Title)) {
			match[i] = next
			taken[next] = true
		}
		if match[i] >= 0 {
			next = match[i] + 1
		}
	}
}

// resembles reports whether one title only adds words to the other.
func resembles(a, b string) bool {
	short, long := words(a), words(b)
	if len(short) > len(long) {
		short, long = long, short
	}
	for _, word := range long {
		if len(short) > 0 && short[0] == word {
			short = short[1:]
		}
	}
	return len(short) == 0
}

// A queueSet holds one first-in, first-out queue of values for each key.
type queueSet[T any] map[string][]T

func newQueueSet[T any](values []T, key func(T) string) queueSet[T] {
	set := make(queueSet[T], len(values))
	for _, value := range values {
		k := key(value)
		set[k] = append(set[k], value)
	}
	return set
}

func (q queueSet[T]) pop(key string) (value T, ok bool) {
	if len(q[key]) == 0 {
		return value, false
	}
	value = q[key][0]
	q[key] = q[key][1:]
	return value, true
}
