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

// matchReworded finds the tasks that the agent has reworded. It pairs each unmatched old task with the unmatched edited
// task at the same position, and records the pair in `match` and `taken`.
//
// At the end of a section, position is weak evidence, because the agent may have added a new task to an outdated copy
// of the list. So there the titles must be alike, unless the old task is the agent's own, whose id is `own`.
func matchReworded(old, edited []*item, own string, match []int, taken []bool) {
	// followed[i] is true if some task that comes after old[i] in its section has already been matched with an edited
	// task.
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
