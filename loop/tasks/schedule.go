package tasks

import (
	"cmp"
	"math"
	"slices"

	"ralph/loop"
)

// schedule sets each task's Priority and Stage. Tasks are ordered by parallel group, and then by priority. A task with
// no group is ordered as if it were in the group of the task before it. A task with no priority comes last in its
// group.
func schedule(items []*item) {
	type place struct{ group, priority float64 }
	compare := func(a, b place) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.priority, b.priority))
	}
	places := make([]place, len(items))
	group := math.Inf(-1)
	staged := false
	for i, it := range items {
		if it.parallelGroup.isSet {
			group = it.parallelGroup.value
		}
		places[i] = place{group, math.Inf(1)}
		if it.priority.isSet {
			places[i].priority = it.priority.value
		}
		staged = staged || it.parallelGroup.isSet || it.parallel
	}

	order := slices.Compact(slices.SortedFunc(slices.Values(places), compare))
	stages := map[float64]int{}
	for i, it := range items {
		it.Priority, _ = slices.BinarySearchFunc(order, places[i], compare)
		switch {
		case !staged:
		case it.parallelGroup.isSet:
			it.Stage = cmp.Or(stages[it.parallelGroup.value], i+1)
			stages[it.parallelGroup.value] = it.Stage
		case i > 0 && it.parallel && items[i-1].parallel && it.section == items[i-1].section:
			it.Stage = items[i-1].Stage
		default:
			it.Stage = i + 1
		}
	}
}

// tasksInGroup returns the tasks of the chosen group, or all tasks if no group was chosen. It fails if an unfinished
// task in the group depends on an unfinished task outside the group.
func tasksInGroup(items []*item) ([]loop.Task, error) {
	outside := map[string]loop.Mark{}
	for _, it := range items {
		if it.outsideGroup {
			outside[it.ID] = it.Mark
		}
	}

	tasks := make([]loop.Task, 0, len(items))
	for _, it := range items {
		if it.outsideGroup {
			continue
		}
		task := it.Task
		task.DependsOn = nil
		for _, id := range it.DependsOn {
			if mark, ok := outside[id]; !ok {
				task.DependsOn = append(task.DependsOn, id)
			} else if mark != loop.Done && it.Mark != loop.Done {
				return nil, loop.Problemf("%s depends on %q, which is not done and not in the group", it.label(), id).
					Fix("add it to the group")
			}
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}
