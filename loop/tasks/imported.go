package tasks

import (
	"bytes"
	"encoding/json"

	"ralph/loop"
)

// Import returns the file of an imported list with the given tasks. See [loop.ImportedList].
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
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	for _, t := range all {
		_ = encoder.Encode(line{t.ID, t.Issue, t.Title, t.Mark, t.DependsOn, t.Body, t.Notes}) // it cannot fail
	}
	return file.Bytes()
}

func readImported(src *source) (*document, error) {
	t, err := parseJSONLines(src.name, src.text)
	if err != nil {
		return nil, err
	}
	doc := &document{items: recordItems(t, t.root.kids, dialectOf(t.root.kids)), isImported: true}
	for i, it := range doc.items {
		n := t.root.kids[i]
		it.Issue, it.Body, it.passages = count(number(n.get("issue"))), n.first("description"), nil
	}
	return doc, nil
}

// disarm leaves of a task only what an agent and a critic read. Nothing that other people wrote is run by ralph,
// lifts the protection of a file, or changes a setting.
func (it *item) disarm() {
	it.Task = loop.Task{
		Title: it.Title, Issue: it.Issue, Body: it.Body, Criteria: it.Criteria, Notes: it.Notes, Mark: it.Mark,
	}
}
