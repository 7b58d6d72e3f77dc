package tasks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"ralph/loop"
)

// maxSlug is how many letters of a title go into an id.
const maxSlug = 28

// stem is the id of a task that shares it with no other.
func (it *item) stem() string {
	if it.name != "" {
		return it.name
	}
	title := norm.NFC.String(it.Title)
	full := []rune(strings.Join(wordsAsWritten(title), "-"))
	if len(full) > 0 && len(full) <= maxSlug {
		return string(full)
	}
	short := string(full[:min(len(full), maxSlug-4)])
	if i := strings.LastIndexByte(short, '-'); i > 0 {
		short = short[:i]
	}
	return cmp.Or(short, "task") + "-" + digest(title)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:2])
}

// identify gives every item an id of its own. Tasks with one stem are told
// apart by their terms, which no reordering changes, and only failing that by
// their order.
func identify(items []*item) {
	first := make(map[string]*item, len(items))
	differ := map[string]bool{}
	taken := make(map[string]int, len(items))
	for _, it := range items {
		it.ID = it.stem()
		if twin, ok := first[it.ID]; !ok {
			first[it.ID] = it
		} else if twin.unique && it.unique {
			it.fault = loop.Problemf("two tasks have the id %q", loop.Headline(it.ID)).Fix("give each its own")
		} else if twin.terms != it.terms {
			differ[it.ID] = true
		}
		if strings.HasPrefix(it.ID, "@") || len(it.ID) > 200 || strings.ContainsFunc(it.ID, unicode.IsControl) {
			it.fault = fmt.Errorf("%s: an id is one line of at most 200 bytes that does not start with @", it.label())
		}
		if it.unique {
			taken[it.ID] = 1
		}
	}
	for _, it := range items {
		if it.unique {
			continue
		}
		if differ[it.ID] {
			it.ID += "-" + digest(it.terms)
		}
		for stem := it.ID; taken[it.ID] > 0 || it.ID != stem && first[it.ID] != nil; {
			taken[stem]++
			it.ID = stem + "-" + strconv.Itoa(taken[stem])
		}
		taken[it.ID] = 1
	}
}

// link turns what each item needs into ids. It faults the items that name an
// unknown task, lie on a cycle, or wait for one that does. An archived task is
// known, and nothing waits for it.
func link(items, archived []*item) {
	if !slices.ContainsFunc(items, func(it *item) bool { return len(it.needs) > 0 }) {
		return
	}
	names, archive := newDirectory(items), newDirectory(archived)
	needed := make(map[*item][]*item, len(items))
	for _, it := range items {
		it.DependsOn = nil
		for _, name := range it.needs {
			others := names.find(name)
			if len(others) == 0 && len(archive.find(name)) == 0 && it.fault == nil {
				it.fault = loop.Problemf("%s depends on %q, which is not the id of one task",
					it.label(), loop.Headline(name)).Fix("correct or remove it")
			}
			for _, other := range others {
				needed[it] = append(needed[it], other)
				it.DependsOn = append(it.DependsOn, other.ID)
			}
		}
	}
	const visiting, visited = 1, 2
	state := make(map[*item]int, len(items))
	var visit func(it *item)
	visit = func(it *item) {
		state[it] = visiting
		for _, other := range needed[it] {
			if state[other] == 0 {
				visit(other)
			}
			if state[other] == visiting && it.fault == nil {
				it.fault = loop.Problemf("dependency cycle: %s depends on %s, which leads back to it",
					it.label(), other.label()).Fix("remove one dependency")
			}
			it.fault = cmp.Or(it.fault, other.fault)
		}
		state[it] = visited
	}
	for _, it := range items {
		if state[it] == 0 {
			visit(it)
		}
	}
}

// A directory finds tasks by the names that people give them. An alias or a
// number that two tasks share maps to nil.
type directory struct{ ids, aliases, numbers map[string]*item }

func newDirectory(items []*item) directory {
	d := directory{map[string]*item{}, map[string]*item{}, map[string]*item{}}
	claim := func(index map[string]*item, key string, it *item) {
		if other, ok := index[key]; ok && other != it {
			index[key] = nil
		} else if key != "" {
			index[key] = it
		}
	}
	for _, it := range items {
		id := cmp.Or(it.ID, it.name)
		if id != "" {
			d.ids[id] = it
		}
		for _, name := range append([]string{id, it.Title}, it.aliases...) {
			claim(d.aliases, aliasKey(name), it)
		}
		// Backlog.md leaves "task-2" in dependencies when a project renames that task to LIB-2.
		if _, number, _ := strings.Cut(id, "-"); it.taskFile != "" && strings.Trim(number, "0123456789.") == "" {
			claim(d.numbers, aliasKey(number), it)
		}
	}
	return d
}

// aliasKey makes "007", "#7" and "Task 7" one name.
func aliasKey(name string) string {
	key := strings.Join(words(strings.TrimSuffix(name, ".md")), "-")
	key = strings.TrimPrefix(strings.TrimPrefix(key, "task-"), "tasks-")
	return cmp.Or(strings.TrimLeft(key, "0"), key)
}

func (d directory) lookup(name string) *item {
	if it, ok := d.ids[name]; ok {
		return it
	}
	key := aliasKey(name)
	return cmp.Or(d.aliases[key], d.numbers[key])
}

// find returns the tasks that name stands for: one, or several as in "3 4".
// Words may follow, as in "003 (the parser)". It returns none if one is unknown.
func (d directory) find(name string) []*item {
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

// schedule sets Priority and Stage. Groups come before priorities; a task with
// no group follows the one before it, and one with no priority comes last.
func schedule(items []*item) {
	type place struct{ group, priority float64 }
	compare := func(a, b place) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.priority, b.priority))
	}
	places := make([]place, len(items))
	group, staged := math.Inf(-1), false
	for i, it := range items {
		if it.group.set {
			group = it.group.value
		}
		places[i] = place{group, math.Inf(1)}
		if it.priority.set {
			places[i].priority = it.priority.value
		}
		staged = staged || it.group.set || it.parallel
	}
	order := slices.Compact(slices.SortedFunc(slices.Values(places), compare))
	stages := map[float64]int{}
	for i, it := range items {
		it.Priority, _ = slices.BinarySearchFunc(order, places[i], compare)
		switch {
		case !staged:
		case it.group.set:
			it.Stage = cmp.Or(stages[it.group.value], i+1)
			stages[it.group.value] = it.Stage
		case i > 0 && it.parallel && items[i-1].parallel && it.section == items[i-1].section:
			it.Stage = items[i-1].Stage
		default:
			it.Stage = i + 1
		}
	}
}

// selected returns the tasks of the chosen group, or all if there is none.
func selected(items []*item) ([]loop.Task, error) {
	outside := map[string]loop.Mark{}
	for _, it := range items {
		if it.outside {
			outside[it.ID] = it.Mark
		}
	}
	tasks := make([]loop.Task, 0, len(items))
	for _, it := range items {
		if it.outside {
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
