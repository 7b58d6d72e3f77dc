package tasks

import (
	"slices"

	"ralph/loop"
)

// A format is one way of writing a list.
type format struct {
	name string
	// matches reports whether a source is written in this format.
	matches func(*source) bool
	// read finds the tasks in a source.
	read func(*source) (*document, error)
	// hint tells the owner of an empty list how to write a task in this format.
	hint string
}

// unsupported is the name of the format that stands for every kind of file that ralph recognises but refuses to read.
const unsupported = "unsupported"

// detect returns the first format in the table that matches the source. The last row matches every file.
func detect(src *source) format {
	const recordHint = `put them in an array under "userStories", "stories", "tasks" or "features"`
	const markdownHint = `write each as "- [ ] Title" or "### Task 1: Title"`
	formats := []format{
		{"folder", isFolder, readFolder, "add one Markdown file for each"},
		// Add a new format here. It must come before the "unsupported" row, which might otherwise refuse its files.
		{unsupported, isUnsupported, readUnsupported, ""},
		{"imported", isImported, readImported, "label an issue"},
		{"JSON lines", isJSONLines, readJSONLines, "write one JSON object a line"},
		{"JSON", isJSON, readJSON, recordHint},
		{"YAML", isYAML, readYAML, recordHint},
		{"task file", isTaskFile, readTaskFile, ""},
		{"headings", hasTaskHeadings, readHeadings, ""},
		{"checklist", func(*source) bool { return true }, readChecklist, markdownHint},
	}
	return formats[slices.IndexFunc(formats, func(f format) bool { return f.matches(src) })]
}

// readAs parses the source in the given format, and then does the checks and steps that all formats share.
func (s *source) readAs(f format) (*document, error) {
	doc, err := f.read(s)
	if err != nil {
		return nil, err
	}
	if s.group != "" && !s.isDir && doc.tag == "" {
		return nil, loop.Problemf("%s is one file with no tags, so it has no groups", s.name).Fix("leave out --group")
	}
	if len(doc.items) > maxTasks {
		return nil, loop.Problemf("%s has too many tasks: a list may hold %d", s.name, maxTasks).Fix("split it")
	}

	for _, it := range doc.items {
		it.readClauses()
		if doc.isImported {
			it.keepOnlyText()
		}
	}
	doc.src = s
	doc.format = f
	return doc, nil
}
