// Package review reads the document that a reviewer writes, and turns its findings into tasks.
package review

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"ralph/loop"
)

// Read returns the verdict and the findings in a reviewer's Markdown document. It accepts headings of any level. A
// severity may be given as a heading, or as a label such as "**Major:**".
func Read(document string) loop.Review {
	r := reader{source: []byte(document)}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	for block := parser.Parse(text.NewReader(r.source)).FirstChild(); block != nil; block = block.NextSibling() {
		r.add(block)
	}
	r.review.Findings = slices.DeleteFunc(r.review.Findings, func(f loop.Finding) bool { return saysNone(f.Text) })
	for i := range r.review.Findings {
		r.review.Findings[i].Text = loop.Excerpt(strings.TrimSpace(r.review.Findings[i].Text), maxFinding)
	}
	r.review.Findings = r.review.Findings[:min(len(r.review.Findings), maxFindings)]
	return r.review
}

// These bounds limit what is kept of one review.
const (
	maxFindings = 100
	maxFinding  = 4000
)

const (
	verdictSection  = "verdict"
	findingsSection = "findings"
)

// reader collects a review's verdict and findings from one Markdown block after another.
type reader struct {
	source []byte
	review loop.Review
	// section names the part of the review that is being read, such as "verdict" or "findings". The field `level` is
	// the level of that part's heading.
	section  string
	level    int
	severity string
	// isTitled says that the latest finding began with a title. All Markdown blocks up to the next title are then part
	// of that finding.
	isTitled bool
}

func (r *reader) add(block ast.Node) {
	words := r.textOf(block)
	heading, isHeading := block.(*ast.Heading)
	label, rest := labelOf(words)
	switch {
	case isHeading && (label == verdictSection || label == findingsSection):
		r.section, r.level, r.severity, r.isTitled = label, heading.Level, "", false
		r.takeVerdict(rest)
	case isSeverity(label) && (isHeading || r.section == findingsSection && block.Kind() == ast.KindParagraph):
		if r.section != findingsSection {
			r.section, r.level = findingsSection, heading.Level
		}
		r.severity, r.isTitled = label, false
		if rest != "" {
			r.begin(rest, true)
		}
	case isHeading && heading.Level <= r.level:
		r.section = ""
	case r.section == verdictSection:
		r.takeVerdict(words)
	case r.section == findingsSection:
		r.takeFindings(block, words)
	}
}

func (r *reader) takeVerdict(words string) {
	if r.section == verdictSection && r.review.Verdict == "" {
		r.review.Verdict = loop.Excerpt(strings.Join(strings.Fields(strings.ReplaceAll(words, "**", "")), " "), 400)
	}
}

func (r *reader) takeFindings(block ast.Node, words string) {
	isList := block.Kind() == ast.KindList || block.Kind() == tables.KindTable
	hasEarlier := len(r.review.Findings) > 0 && r.review.Findings[len(r.review.Findings)-1].Severity == r.severity
	switch {
	case block.Kind() == ast.KindHeading, block.Kind() == ast.KindParagraph && startsWithTitle(words):
		r.begin(words, true)
	case hasEarlier && (r.isTitled || !isList):
		r.review.Findings[len(r.review.Findings)-1].Text += "\n\n" + words
	case isList:
		for item := block.FirstChild(); item != nil; item = item.NextSibling() {
			if item.Kind() != tables.KindTableHeader {
				r.begin(r.textOf(item), false)
			}
		}
	case r.severity != "":
		r.begin(words, false)
	}
}

func (r *reader) begin(words string, isTitled bool) {
	finding := loop.Finding{Severity: r.severity, Text: words}
	if label, rest := labelOf(words); isSeverity(label) && rest != "" {
		finding = loop.Finding{Severity: label, Text: rest}
	}
	r.review.Findings, r.isTitled = append(r.review.Findings, finding), isTitled
}

// textOf returns the Markdown source of a block without the block's own markers, such as the dash before an item of a
// list.
func (r *reader) textOf(block ast.Node) string {
	parts, gap := []string{strings.TrimSpace(string(block.Lines().Value(r.source)))}, "\n"
	if block.Kind() == tables.KindTableRow {
		gap = ": "
	}
	for child := block.FirstChild(); child != nil && child.Type() == ast.TypeBlock; child = child.NextSibling() {
		parts = append(parts, r.textOf(child))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), gap)
}

const markup = " \t\n*_[]()"

// labelOf splits a text at the first colon of its first line. It returns the label before the colon, and the text after
// it. The label is in lower case, and without any number or the words "issues" and "findings". So the label of "Major
// issues (2): ..." is "major".
func labelOf(words string) (label, rest string) {
	first, others, _ := strings.Cut(words, "\n")
	label, rest, _ = strings.Cut(first, ":")
	label = strings.Trim(strings.ToLower(label), markup+"0123456789.")
	for _, noun := range []string{" findings", " issues"} {
		label = strings.TrimSuffix(label, noun)
	}
	return label, strings.TrimSpace(strings.TrimLeft(rest, " *_") + "\n" + others)
}

func isSeverity(label string) bool {
	return label == "critical" || label == "major" || label == "minor"
}

// startsWithTitle reports whether a paragraph begins with a title in bold, which starts a new finding. A bold label for
// a part of a finding, such as "Fix" or "Impact", is not a title.
func startsWithTitle(words string) bool {
	label, _ := labelOf(words)
	isPart := slices.Contains([]string{"fix", "file", "problem", "impact", "what goes wrong", "location"}, label)
	return strings.HasPrefix(words, "**") && !isPart
}

func saysNone(words string) bool {
	words = strings.Trim(strings.ToLower(words), markup+".")
	isShort := len(strings.Fields(words)) <= 4
	startsWith := func(start string) bool { return strings.HasPrefix(words+" ", start+" ") }
	isDenial := isShort && slices.ContainsFunc([]string{"none", "nothing", "no findings", "no issues"}, startsWith)
	return words == "" || words == "n/a" || isDenial
}

// story is a task in the format of a list of user stories.
type story struct {
	ID          string `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Passes      bool   `json:"passes"`
}

// Tasks returns a task list with a task for each finding. The list is in JSON, because in a Markdown list a line of the
// reviewer's text could be read as a gate and then be run.
func Tasks(findings []loop.Finding) ([]byte, error) {
	var list struct {
		Stories []story `json:"userStories"`
	}
	for i, finding := range findings {
		list.Stories = append(list.Stories, story{
			ID: fmt.Sprint("R", i+1), Title: "Fix " + finding.Title(),
			Description: "A review of this branch has found the following. Confirm it in the code, and then fix it. " +
				"If it is mistaken, say that you are blocked, and why.\n\n" + finding.Text,
		})
	}
	return json.MarshalIndent(list, "", "  ")
}
