package tasks

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
)

// linkDependencies resolves each item's dependency names to ids. An item gets an error if it names an unknown task, is
// on a cycle, or depends on an item that has an error. A dependency on an archived task is no error, but is left out of
// DependsOn.
func linkDependencies(items, archived []*item) {
	if !slices.ContainsFunc(items, func(it *item) bool { return len(it.dependencyNames) > 0 }) {
		return
	}
	names, archive := newNameIndex(items), newNameIndex(archived)
	needed := make(map[*item][]*item, len(items))
	for _, it := range items {
		it.DependsOn = nil
		for _, name := range it.dependencyNames {
			others := names.find(name)
			if len(others) == 0 && len(archive.find(name)) == 0 && it.err == nil {
				it.err = loop.Problemf("%s depends on %q, which is not the id of one task",
					it.label(), loop.Headline(name)).Fix("correct or remove it")
			}
			for _, other := range others {
				needed[it] = append(needed[it], other)
				it.DependsOn = append(it.DependsOn, other.ID)
			}
		}
	}
	reportCycles(items, needed)
}

// reportCycles sets an error on every item that is on a dependency cycle, and on every item that depends on an item
// with an error. The map `needed` holds each item's direct dependencies.
func reportCycles(items []*item, needed map[*item][]*item) {
	const visiting, visited = 1, 2
	state := make(map[*item]int, len(items))
	var visit func(it *item)
	visit = func(it *item) {
		state[it] = visiting
		for _, other := range needed[it] {
			if state[other] == 0 {
				visit(other)
			}
			if state[other] == visiting && it.err == nil {
				it.err = loop.Problemf("dependency cycle: %s depends on %s, which leads back to it",
					it.label(), other.label()).Fix("remove one dependency")
			}
			it.err = cmp.Or(it.err, other.err)
		}
		state[it] = visited
	}
	for _, it := range items {
		if state[it] == 0 {
			visit(it)
		}
	}
}

// A nameIndex finds tasks by the names that people write in dependencies. An alias or a number that belongs to two
// tasks is ambiguous, and maps to nil.
type nameIndex struct{ ids, aliases, numbers map[string]*item }

func newNameIndex(items []*item) nameIndex {
	d := nameIndex{map[string]*item{}, map[string]*item{}, map[string]*item{}}
	add := func(index map[string]*item, key string, it *item) {
		if other, ok := index[key]; ok && other != it {
			index[key] = nil
		} else if key != "" {
			index[key] = it
		}
	}
	for _, it := range items {
		id := cmp.Or(it.ID, it.givenID)
		if id != "" {
			d.ids[id] = it
		}
		for _, name := range append([]string{id, it.Title}, it.aliases...) {
			add(d.aliases, aliasKey(name), it)
		}
		// A task that has its own file can also be found by the number in its id. That is needed for the tool
		// Backlog.md, which still writes a dependency as "task-2" after the task has been renamed to LIB-2.
		_, number, _ := strings.Cut(id, "-")
		if it.taskFile != "" && strings.Trim(number, "0123456789.") == "" {
			add(d.numbers, aliasKey(number), it)
		}
	}
	return d
}

// aliasKey returns the same key for different spellings of a task's name, such as "007", "#7" and "Task 7".
func aliasKey(name string) string {
	key := strings.Join(words(strings.TrimSuffix(name, ".md")), "-")
	key = strings.TrimPrefix(strings.TrimPrefix(key, "task-"), "tasks-")
	return cmp.Or(strings.TrimLeft(key, "0"), key)
}

func (d nameIndex) lookup(name string) *item {
	if it, ok := d.ids[name]; ok {
		return it
	}
	key := aliasKey(name)
	return cmp.Or(d.aliases[key], d.numbers[key])
}

// find returns the tasks that the text of a dependency names. The text may name several tasks, as in "3 4". A trailing
// remark, as in "003 (the parser)", is ignored. find returns nil if a word before the remark has a digit but names no
// task.
func (d nameIndex) find(name string) []*item {
	if it := d.lookup(name); it != nil {
		return []*item{it}
	}
	var found []*item
	for i, word := range strings.Fields(name) {
		if it := d.lookup(word); it != nil {
			found = append(found, it)
		} else if strings.ContainsFunc(word, unicode.IsDigit) {
			return nil
		} else if i > 0 || !strings.HasPrefix(fold(word), "task") {
			break
		}
	}
	return found
}
