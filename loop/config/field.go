package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"ralph/loop"
)

// field says how the value of one setting is parsed and shown, and which sources may give it. Its functions write and
// read the Go variable that holds the setting.
type field struct {
	// placeholder is the word that stands for the value in the help text, such as "CMD".
	placeholder string
	decode      func(*node) error
	// show returns a scalar's value in the form that decode accepts. For a list it returns "".
	show func() string

	// repeats is true if the setting is a list, so that its flag may be given more than once. splits is true if the
	// flag's value is split into items at commas.
	repeats, splits bool
	// adds is true if each source of settings adds its items to the list. Otherwise the source with the highest
	// precedence replaces the list.
	adds bool
	// noDefault keeps the help text from showing a default value, because the default depends on the loop's goal.
	noDefault bool
	// privileged is true for a setting that a configuration file of the project may not set. Such a file may still turn
	// a boolean setting off.
	privileged bool
	// widths lists the setting's values by how much access they give, the least first. A configuration file of the
	// project may not change the setting to a value that gives more access.
	widths []string
}

// valueType describes one type of value, such as a duration. It holds the word that stands for the value in the help
// text, and the function that parses the value.
type valueType[T any] struct {
	placeholder string
	parse       func(*node) (T, error)
}

func one[T any](target *T, t valueType[T]) field {
	return field{
		placeholder: t.placeholder,
		show:        func() string { return show(*target) },
		decode: func(n *node) (err error) {
			*target, err = t.parse(n)
			return err
		},
	}
}

// list returns the field of a setting that is a list. The user may also give a single item in place of a list. The
// slice that the field stores in target is never nil.
func list[T any](target *[]T, t valueType[T]) field {
	decode := func(n *node) error {
		items := n.items
		if n.kind != kindList {
			items = []*node{n}
		}
		*target = make([]T, len(items))
		for i, item := range items {
			if err := one(&(*target)[i], t).decode(item); err != nil {
				return err
			}
		}
		return nil
	}
	return field{placeholder: t.placeholder, repeats: true, show: func() string { return "" }, decode: decode}
}

// added returns the field of a setting that is a list. Each source of settings appends its items to the list, in the
// order in which the sources are read.
func added(target *[]string, t valueType[string]) field {
	var items []string
	return list(&items, t).then(func() { *target = append(*target, items...) })
}

// union returns the field of a list to which each source of settings adds its items. The list is kept sorted and
// without repeats.
func union(target *[]string, t valueType[string]) field {
	return added(target, t).then(func() {
		slices.Sort(*target)
		*target = slices.Compact(*target)
	})
}

// then returns a copy of the field f that calls `merge` after it decodes each value. The copy is marked as a setting to
// which every file, flag and variable adds items, instead of replacing the earlier ones.
func (f field) then(merge func()) field {
	decode := f.decode
	f.adds = true
	f.decode = func(n *node) error {
		defer merge()
		return decode(n)
	}
	return f
}

// named returns the field of a setting that is a table of named records, such as [services.NAME]. If two configuration
// files define a record of the same name, the record from the file with higher precedence replaces the other as a
// whole. The two are never merged.
func named[T interface{ Key() Key }](d *draft, key Key, target *[]T, parse func(*node) (T, error)) field {
	return field{placeholder: "TABLES", adds: true, show: func() string { return "" }, decode: func(n *node) error {
		if n.kind != kindTable {
			return n.errorf("write each as a table, [%s.NAME]", key)
		}
		for _, entry := range n.entries() {
			const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_"
			if entry.name == "" || strings.Trim(strings.ToLower(entry.name), allowed) != "" {
				return entry.errorf("the name %s may hold only letters, digits, - and _", quote(entry.name))
			}
			record, err := parse(entry)
			if err != nil {
				return about(entry.name, err)
			}
			if !d.IsDefault(record.Key()) {
				*target = slices.DeleteFunc(*target, func(old T) bool { return old.Key() == record.Key() })
			}
			*target = append(*target, record)
			d.Origins[record.Key()] = d.source
		}
		return nil
	}}
}

func (f field) called(placeholder string) field  { f.placeholder = placeholder; return f }
func (f field) commas() field                    { f.splits = true; return f }
func (f field) varies() field                    { f.noDefault = true; return f }
func (f field) userOnly() field                  { f.privileged = true; return f }
func (f field) narrowing(widths ...string) field { f.widths = widths; return f }

// show formats a scalar value as a person would write it. For example, it gives 12h and not 12h0m0s.
func show[T any](value T) string {
	if d, ok := any(value).(time.Duration); ok {
		return loop.Duration(d)
	}
	return fmt.Sprint(value)
}

// walk goes through the entries of `table` and of the tables inside it. For each entry it finds the element of `rows`
// with the same key, in any letter case, and calls `visit` with both. The parameter `prefix` is the dotted path that
// leads to `table`. An unknown key is an error.
func walk(table *node, prefix string, rows []row, visit func(row, *node) error) error {
	if table.kind != kindTable {
		return table.errorf("must be a table, not %s", table.kind)
	}
	for _, entry := range table.entries() {
		key := prefix + entry.name
		var err error
		i := slices.IndexFunc(rows, func(r row) bool { return strings.EqualFold(string(r.key), key) })
		member := slices.IndexFunc(rows, func(r row) bool { return r.isIn(key) })
		switch {
		case i >= 0:
			err = about(string(rows[i].key), visit(rows[i], entry))
		case member < 0:
			nearest, _ := nearestKey(key, rows)
			err = entry.at(loop.Problemf("unknown key %s", quote(key)).Fix("the nearest valid key is %s", nearest))
		case entry.kind != kindTable:
			err = entry.at(loop.Problemf("%s must be a table, not %s", key, entry.kind).
				Fix("it holds keys such as %s", rows[member].key))
		default:
			err = walk(entry, key+".", rows, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// record decodes a table from a configuration file into Go variables. Each element of `rows` describes one key that the
// table may have, and stores that key's value.
func record(table *node, rows []row) error {
	return walk(table, "", rows, func(r row, value *node) error { return r.decode(value) })
}

func (r row) section() string {
	section, _, _ := strings.Cut(string(r.key), ".")
	return section
}

func (r row) isIn(section string) bool {
	return strings.HasPrefix(strings.ToLower(string(r.key)), strings.ToLower(section)+".")
}

// nearestKey returns the key or section that the user most likely meant by an unknown key, and the edit distance
// between the two. Besides typing errors, it recognises a key that is in the wrong section, and a key that is spelled
// like its flag.
func nearestKey(unknown string, rows []row) (nearest string, distance int) {
	plain := strings.NewReplacer("-", "", "_", "")
	edits := func(a, b string) int {
		return levenshtein.ComputeDistance(plain.Replace(strings.ToLower(a)), plain.Replace(strings.ToLower(b)))
	}
	leaf := func(key string) string { return key[strings.LastIndex(key, ".")+1:] }
	consider := func(candidate string, d int) {
		if nearest == "" || d < distance {
			nearest, distance = candidate, d
		}
	}
	unknown = unknown[:min(len(unknown), maxQuoted)]
	for _, r := range rows {
		key := string(r.key)
		if !strings.Contains(unknown, ".") {
			consider(r.section(), edits(unknown, r.section()))
		}
		consider(key, edits(unknown, key))
		for _, spelling := range append(r.names(), leaf(key)) {
			if d := edits(leaf(unknown), spelling); d <= len(spelling)/4 {
				consider(key, d+1)
			}
		}
	}
	return nearest, distance
}
