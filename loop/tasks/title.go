package tasks

import (
	"cmp"
	"slices"
	"strings"
)

// readTitle sets the item's id, title and dependencies from the text of a checkbox, such as
// "T012 [P] **Title** and more (depends on T003)".
func (it *item) readTitle(text string) {
	var rest string
	it.givenID, rest = cutTaskID(text)
	rest, it.parallel = cutParallelTag(rest)
	it.Title = cmp.Or(rest, text)
	if strings.HasPrefix(rest, "**") || strings.HasPrefix(rest, "__") {
		it.readBoldTitle(rest)
	} else if before, _, ok := strings.Cut(rest, " → ["); ok {
		it.Title = before
		it.Body = rest
	}

	if _, names, ok := strings.Cut(text, "(depends on "); ok {
		names, _, _ = strings.Cut(names, ")")
		it.dependencyNames = slices.DeleteFunc(dependencyNamesIn(names), func(name string) bool {
			return !isTaskID(name)
		})
	}
}

// cutTaskID splits an id such as "T012" from the start of a checkbox's text. The id is "" if the text has none.
func cutTaskID(text string) (id, rest string) {
	first, after, _ := strings.Cut(text, " ")
	id = strings.Trim(first, "*_[]:.")
	if !isTaskID(id) || after == "" || strings.HasPrefix(after, "→") {
		return "", text
	}
	rest = strings.TrimLeft(after, "-–—: ")
	// In "**US-7: Log in**", the stars that open the bold title were cut off with the id. They are put back here.
	if strings.Count(first, "**") == 1 {
		rest = "**" + rest
	}
	return id, rest
}

// cutParallelTag removes "[P]" from the bracketed tags at the start of text, and reports whether the tag was there.
func cutParallelTag(text string) (rest string, found bool) {
	for tags := text; strings.HasPrefix(tags, "["); {
		tag, after, _ := strings.Cut(tags, " ")
		if strings.EqualFold(tag, "[P]") {
			return text[:len(text)-len(tags)] + after, true
		}
		tags = after
	}
	return text, false
}

// readBoldTitle makes the bold start of text the item's title, and the remaining text its body.
func (it *item) readBoldTitle(text string) {
	bold, after, closed := strings.Cut(text[2:], text[:2])
	bold = strings.Trim(bold, ": ")
	if !closed || bold == "" {
		return
	}
	it.Title = bold
	if strings.TrimSpace(after) != "" {
		it.Body = strings.TrimLeft(after, "-–—: ")
	}
	// A bold number, as in "**2.1** Read the file", becomes the task's id unless the task already has one. A number
	// alone is not enough for a title, so the text after it joins the title.
	if it.Body != "" && strings.Trim(it.Title, "0123456789.") == "" {
		it.givenID = it.baseID()
		it.Title += " " + it.Body
		it.Body = ""
	}
}

// isTaskID reports whether a word looks like a task's id. T001, T003a and US-7 do, but S3, UTF-8 and SHA256 do not.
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
