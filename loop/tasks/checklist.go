package tasks

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// A checkbox is a task in a checklist. In the index of a plan it links to a task file.
type checkbox struct {
	listing
	line *line
	// below is what is indented under the box, and linked the task file, if any.
	below, linked *block
}

func readChecklist(src *source) (*document, error) {
	return newOutline(src.page()).read(func(o *outline, lines []line) (*item, int) {
		head := &lines[0]
		if !head.bullet || head.mark == "" || head.text == "" || o.aside() != nil {
			return nil, 0
		}
		n := 1
		for n < len(lines) && continues(head, &lines[n-1], &lines[n]) {
			n++
		}
		return readCheckbox(src, o, lines[:n]), n
	}), nil
}

// continues reports whether l, which follows previous, belongs to the list item at head.
func continues(head, previous, l *line) bool {
	inFence := l.role == roleFenced || previous.role == roleFenced && l.literal
	return l.indent >= head.indent+2 || inFence || l.isProse() && !l.afterBlank
}

func readCheckbox(src *source, o *outline, lines []line) *item {
	it, written := o.start(lines)
	box := &checkbox{listing: written, line: &lines[0]}
	it.entry = box
	text := title(box.line.text)
	it.readTitle(text)
	it.optional = cmp.Or(it.optional, whyOptional(box.line, it.Title))
	// A long line of an index may be wrapped before its link.
	for n := 1; n < len(lines) && n < 5 && lines[n].isProse(); n++ {
		text += " " + lines[n].text
	}
	var file *page
	if it.taskFile = taskLink(o.file, text); it.taskFile != "" {
		it.name, it.aliases = cmp.Or(it.name, fileStem(it.taskFile)), fileAliases(it.taskFile)
		it.unique = true
		if content, err := src.read(it.taskFile); err == nil {
			file = scan(it.taskFile, content)
		} else if !errors.Is(err, fs.ErrNotExist) {
			it.fault = err
		}
	}
	if file != nil {
		it.Body = ""
	} else if strings.HasPrefix(written.heading, "##") {
		it.Body = paragraphs(it.Body, "Listed under: "+title(strings.TrimLeft(written.heading, "#")))
	}
	box.below = readBlock(o.page, box.line.end, lines[1:], it)
	if file != nil {
		it.terms += "\x00" + squeeze(file.text[:file.front])
		box.linked = readBlock(file, 0, file.lines, it)
	}
	it.settle(box.below.boxMark(box.line))
	return it
}

// readTitle reads a line such as "T012 [P] **Title** and more (depends on T003)".
func (it *item) readTitle(text string) {
	rest := text
	first, after, _ := strings.Cut(rest, " ")
	if id := strings.Trim(first, "*_[]:."); isTaskID(id) && after != "" && !strings.HasPrefix(after, "→") {
		if it.name, rest = id, strings.TrimLeft(after, "-–—: "); strings.Count(first, "**") == 1 {
			rest = "**" + rest
		}
	}
	for tags := rest; strings.HasPrefix(tags, "["); {
		tag, after, _ := strings.Cut(tags, " ")
		if strings.EqualFold(tag, "[P]") {
			it.parallel, rest = true, rest[:len(rest)-len(tags)]+after
			break
		}
		tags = after
	}
	it.Title = cmp.Or(rest, text)
	if strings.HasPrefix(rest, "**") || strings.HasPrefix(rest, "__") {
		if bold, after, ok := strings.Cut(rest[2:], rest[:2]); ok && strings.Trim(bold, ": ") != "" {
			if it.Title = strings.Trim(bold, ": "); strings.TrimSpace(after) != "" {
				it.Body = strings.TrimLeft(after, "-–—: ")
			}
			// A bold number, as in "**2.1** Title", names the task but makes no title.
			if it.Body != "" && strings.Trim(it.Title, "0123456789.") == "" {
				it.name, it.Title, it.Body = it.stem(), it.Title+" "+it.Body, ""
			}
		}
	} else if before, _, ok := strings.Cut(rest, " → ["); ok {
		it.Title, it.Body = before, rest
	}
	if _, needs, ok := strings.Cut(text, "(depends on "); ok {
		needs, _, _ = strings.Cut(needs, ")")
		it.needs = slices.DeleteFunc(references(needs), func(name string) bool { return !isTaskID(name) })
	}
}

// isTaskID reports whether word is like T001, T003a or US-7, and not like S3, UTF-8 or SHA256.
func isTaskID(word string) bool {
	rest := strings.TrimLeft(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	prefix := word[:len(word)-len(rest)]
	if prefix == "" && strings.HasPrefix(word, "t0") {
		prefix, rest = "T", word[1:]
	}
	number, dashed := strings.CutPrefix(rest, "-")
	suffix := strings.TrimLeft(number, "0123456789.")
	if prefix == "" || len(suffix) > 1 || suffix == number || number[0] == '.' ||
		fold(suffix) != strings.ToLower(suffix) {
		return false
	}
	standards := []string{"UTF", "SHA", "ISO", "RFC", "AES", "GPT", "CVE", "PEP"}
	return prefix == "T" || number[0] == '0' || dashed && !slices.Contains(standards, prefix)
}

// taskLink returns the task file that a line of the index links to: an
// NNN-slug.md inside the project that follows an arrow or lies in a plan's folder.
// Any other link is only a reference, and its file stays the agent's to edit.
func taskLink(index, text string) string {
	for end := strings.LastIndex(text, "]("); end >= 0; end = strings.LastIndex(text, "](") {
		target, _, _ := strings.Cut(text[end+2:], ")")
		text = text[:end]
		link, err := url.Parse(strings.Trim(target, "<> "))
		if err != nil || link.Scheme != "" || path.IsAbs(link.Path) {
			continue
		}
		file := path.Join(path.Dir(index), strings.ReplaceAll(link.Path, `\`, "/"))
		if _, numbered := Number(file); !numbered || !fs.ValidPath(file) || file == index ||
			strings.Contains(file, ":") {
			continue
		}
		before := strings.TrimSpace(text[:max(strings.LastIndexByte(text, '['), 0)])
		if strings.HasSuffix(before, "→") || strings.HasSuffix(before, "->") ||
			slices.Contains([]string{"plan", "tasks"}, path.Base(path.Dir(file))) {
			return file
		}
	}
	return ""
}

// Number returns the number, without leading zeros, of a task file that is named NNN-slug.md.
func Number(file string) (number string, ok bool) {
	number, _, dashed := strings.Cut(path.Base(file), "-")
	if !dashed || number == "" || strings.Trim(number, "0123456789") != "" ||
		!strings.EqualFold(path.Ext(file), ".md") {
		return "", false
	}
	return cmp.Or(strings.TrimLeft(number, "0"), "0"), true
}

func fileStem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

func fileAliases(file string) []string {
	number, _ := Number(file)
	return []string{fileStem(file), number}
}

func (c *checkbox) mark(mark loop.Mark) []splice {
	return slices.Concat(c.below.markBox(c.line, mark), c.below.restate(mark), c.linked.restate(mark))
}

func (c *checkbox) adopt(edited entry, status bool) []splice {
	from, ok := edited.(*checkbox)
	if !ok {
		return nil
	}
	splices := slices.Concat(
		c.below.adoptNotes(from.below, status),
		c.linked.adoptBoxes(from.linked), c.linked.adoptNotes(from.linked, status),
	)
	// Below a ticked box, the steps are the status.
	if status || c.line.mark != loop.Done {
		splices = append(c.below.adoptBoxes(from.below), splices...)
	}
	return splices
}
