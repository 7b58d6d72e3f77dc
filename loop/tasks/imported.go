package tasks

import (
	"bytes"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// Import returns the contents of the file in which ralph keeps tasks that come from GitHub. [loop.ImportedList] gives
// the file's path.
func Import(all []loop.Task) []byte {
	type line struct {
		ID          string    `json:"id"`
		Issue       int       `json:"issue,omitempty"`
		Title       string    `json:"title"`
		Status      loop.Mark `json:"status"`
		DependsOn   []string  `json:"dependsOn,omitempty"`
		Description string    `json:"description"`
		Notes       string    `json:"notes,omitempty"`
	}
	var file bytes.Buffer
	for _, t := range all {
		file.WriteString(jsontext.Of(line{t.ID, t.Issue, t.Title, t.Mark, t.DependsOn, t.Body, t.Notes}) + "\n")
	}
	return file.Bytes()
}

func isImported(src *source) bool { return loop.IsImported(src.name) }

func readImported(src *source) (*document, error) {
	t, err := parseJSONLines(src.name, src.text)
	if err != nil {
		return nil, err
	}
	doc := &document{items: recordItems(t, t.root.children, statusStyleOf(t.root.children)), isImported: true}
	for i, it := range doc.items {
		n := t.root.children[i]
		it.Issue = countOf(numberOf(n.member("issue")))
		it.Body = n.firstText("description")
		it.passages = nil
	}
	return doc, nil
}

// keepOnlyText clears every field of an imported task that could make ralph run a command, unprotect a file or change
// a setting. Other people wrote the task, so only the text for the agent and the critic is kept.
func (it *item) keepOnlyText() {
	it.Task = loop.Task{
		Title: it.Title, Issue: it.Issue, Body: it.Body, Criteria: it.Criteria, Notes: it.Notes, Mark: it.Mark,
	}
}
