package tasks

import (
	"cmp"
	"slices"

	"ralph/loop"
)

// maxReasons bounds what is said about one file.
const maxReasons = 5

// A difference sorts what changed between two copies of a list.
type difference struct {
	old, edited *document
	ownID       string
	// own and ownEdited are the two copies of the own task, if its progress differs.
	own, ownEdited *item
	// mark is the status that the agent may give, and gave, its task; else "".
	mark    loop.Mark
	added   []*item
	illegal []Illegal
	reasons map[string]int
}

func compare(old, edited *document, own string) *difference {
	d := &difference{old: old, edited: edited, ownID: own, reasons: map[string]int{}}
	match, fresh := pair(old.items, edited.items, own)
	last := -1
	for i, was := range old.items {
		if match[i] < 0 {
			d.forbid(was.file, "removed "+was.label())
			continue
		}
		if match[i] < last {
			d.forbid(was.file, "moved "+was.label())
		}
		last = match[i]
		d.compareTask(was, edited.items[last])
	}
	d.admit(fresh)
	d.compareFrames()
	return d
}

func (d *difference) forbid(file, why string) {
	d.reasons[file]++
	recent := d.illegal[max(len(d.illegal)-maxReasons, 0):]
	if d.reasons[file] <= maxReasons && !slices.Contains(recent, Illegal{file, why}) {
		d.illegal = append(d.illegal, Illegal{file, why})
	}
}

func (d *difference) changed(file string) bool {
	before, existed := d.old.src.files[file]
	after, exists := d.edited.src.files[file]
	return existed != exists || !slices.Equal(before, after)
}

// forbidIn blames the task's own file if that changed, and else the file that lists it.
func (d *difference) forbidIn(was *item, why string) {
	if !d.changed(was.taskFile) {
		d.forbid(was.file, why)
		return
	}
	d.forbid(was.taskFile, why)
}

func (d *difference) frameFile() string {
	if d.old.src.isDir && d.old.frameFile == "" {
		return d.old.items[0].file
	}
	return cmp.Or(d.old.frameFile, d.old.src.name)
}

func (d *difference) compareTask(was, now *item) {
	if !was.sameTerms(now) || now.fault != nil {
		d.forbidIn(was, "changed what "+was.label()+" asks for")
	}
	if was.progress == now.progress && was.Mark == now.Mark || now.fault != nil {
		return
	}
	if was.ID != d.ownID {
		if was.Mark != now.Mark {
			d.forbidIn(was, "marked "+was.label()+" "+string(now.Mark)+", which is not the current task")
		} else if was.terms == now.terms {
			d.forbidIn(was, "wrote in "+was.label()+", which is not the current task")
		}
		return
	}
	d.own, d.ownEdited = was, now
	mark := now.Mark
	// One sign is a claim, even where the task's other boxes are still open.
	if mark == loop.Open && (now.stated == loop.Done && was.stated != loop.Done || now.ticked && !was.ticked) {
		mark = loop.Done
	}
	// The prompts of marc0der/ralph tell an agent to give up with "[~]".
	if was.Mark == loop.Open && mark == loop.Skipped && now.tilde {
		mark = loop.Blocked
	}
	switch {
	case was.Mark == loop.Open && mark != loop.Skipped:
		d.mark = mark
	case was.Mark != mark:
		d.forbidIn(was, "marked "+was.label()+" "+string(mark)+": an open task may be marked done or blocked")
	}
}

// admit keeps the new tasks that are open and fit in with the others.
func (d *difference) admit(fresh []*item) {
	if len(fresh) == 0 {
		return
	}
	// Linking writes to its items, and the old ones are shared.
	all := make([]*item, 0, len(d.old.items)+len(fresh))
	stems := make(map[string]*item, cap(all))
	for _, it := range d.old.items {
		all, stems[it.stem()] = append(all, new(*it)), it
	}
	var candidates []*item
	for _, it := range fresh {
		switch twin := stems[it.stem()]; {
		case d.old.isImported:
			d.forbid(it.file, "added "+it.label()+" to a list that comes from GitHub")
		case it.Mark != loop.Open || it.stated == loop.Done:
			d.forbid(it.file, "added "+it.label()+", which is not open")
		case twin != nil && (twin.unique || twin.terms != it.terms):
			d.forbid(it.file, "added "+it.label()+", whose name is taken")
		default:
			all, candidates = append(all, new(*it)), append(candidates, it)
		}
	}
	identify(all)
	link(all, slices.Concat(d.old.archived, d.edited.archived))
	for i, it := range candidates {
		if fault := all[len(d.old.items)+i].fault; fault != nil {
			d.forbid(it.file, "added a task that cannot be used: "+fault.Error())
		} else {
			d.added = append(d.added, it)
		}
	}
}

// compareFrames forbids any change outside the tasks but a heading for new ones.
func (d *difference) compareFrames() {
	headings := map[string]bool{}
	for _, it := range d.added {
		headings[it.section] = true
	}
	rest := d.old.frame
	changed := d.edited.fault != nil || fold(d.old.context) != fold(d.edited.context)
	for _, part := range d.edited.frame {
		if len(rest) > 0 && rest[0] == part {
			rest = rest[1:]
		} else if !headings[part] {
			changed = true
		}
	}
	if changed || len(rest) > 0 || !slices.Equal(d.old.gates, d.edited.gates) ||
		detect(d.edited.src).name != d.old.format.name {
		d.forbid(d.frameFile(), "changed the list outside its tasks")
	}
	for _, file := range d.old.consulted {
		if d.changed(file) {
			d.forbid(file, "changed a file that decides how the list is read")
		}
	}
	comments := queues(d.edited.comments, func(comment string) string { return comment })
	if slices.ContainsFunc(d.old.comments, func(comment string) bool { return len(comments[comment]) == 0 }) {
		d.forbid(d.frameFile(), "removed comments")
	}
}

// pair returns, for each old task, the index of the edited one that it has
// become, or -1; and the edited tasks that are new.
func pair(old, edited []*item, own string) (match []int, fresh []*item) {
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
	for _, key := range []func(*item) string{
		func(it *item) string { return it.terms },
		func(it *item) string { return cmp.Or(it.taskFile, it.stem()) },
	} {
		waiting := queues(unmatched(), func(j int) string { return key(edited[j]) })
		for i, was := range old {
			if match[i] >= 0 {
				continue
			}
			if j, ok := waiting.pop(key(was)); ok {
				match[i], taken[j] = j, true
			}
		}
	}
	// An unknown task in the place of a missing one is that task reworded. At the
	// end of a section it may as well be new, in a copy made before the other was added.
	followed := make([]bool, len(old))
	for i := len(old) - 2; i >= 0; i-- {
		followed[i] = old[i+1].section == old[i].section && (match[i+1] >= 0 || followed[i+1])
	}
	next := 0
	for i, was := range old {
		if match[i] < 0 && next < len(edited) && !taken[next] && was.taskFile == "" &&
			was.section == edited[next].section &&
			(followed[i] || was.ID == own || resembles(was.Title, edited[next].Title)) {
			match[i], taken[next] = next, true
		}
		if match[i] >= 0 {
			next = match[i] + 1
		}
	}
	for _, j := range unmatched() {
		fresh = append(fresh, edited[j])
	}
	return match, fresh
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

// A queueSet holds values by key, each key's in their first order.
type queueSet[T any] map[string][]T

func queues[T any](values []T, key func(T) string) queueSet[T] {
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
	value, q[key] = q[key][0], q[key][1:]
	return value, true
}
