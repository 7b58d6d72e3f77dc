// Package guardrail parses and edits the Markdown file of guardrails, which are lessons that go into later prompts.
// People edit the file too, so the parser accepts free text and edits keep what people have written.
package guardrail

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
)

// MaxFile and MaxGuardrail are the largest sizes, in bytes, of the whole file and of one guardrail.
const (
	MaxFile      = 1 << 20
	MaxGuardrail = 4000
)

const heading = "# Guardrails\n"

// Parse reads a file of guardrails. Every heading starts a guardrail. Text with no label becomes part of the
// instruction, so that a person's free notes count as guardrails too.
func Parse(text string) []loop.Guardrail {
	all := []loop.Guardrail{{}}
	field := &all[0].Instruction
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if title, ok := titleIn(line); ok {
			all = append(all, loop.Guardrail{Title: title})
			field = &all[len(all)-1].Instruction
			continue
		}
		if labelled, rest := labelledField(&all[len(all)-1], line); labelled != nil {
			field, line = labelled, rest
		}
		if line == "" {
			field = &all[len(all)-1].Instruction
		} else {
			*field = strings.TrimSpace(*field + "\n" + line)
		}
	}
	return slices.DeleteFunc(all, func(g loop.Guardrail) bool { return g.Instruction == "" })
}

// titleIn returns the title in a Markdown heading, and reports whether the line is a heading.
func titleIn(line string) (string, bool) {
	title := strings.TrimLeft(line, "#")
	isHeading := title != line && strings.HasPrefix(title, " ")
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(title), "Sign:")), isHeading
}

// Remove returns the text `file` without the guardrails for which the function `matches` returns true. Only the lines
// up to a guardrail's first blank line are removed, because any text after that line is a person's note.
func Remove(file string, matches func(loop.Guardrail) bool) string {
	var kept, block strings.Builder
	flush := func() {
		if parsed := Parse(block.String()); len(parsed) != 1 || !matches(parsed[0]) {
			kept.WriteString(block.String())
		}
		block.Reset()
	}
	for line := range strings.Lines(file) {
		if _, ok := titleIn(strings.TrimSpace(line)); ok {
			flush()
		}
		block.WriteString(line)
		if strings.TrimSpace(line) == "" {
			flush()
		}
	}
	flush()
	return kept.String()
}

// labelledField returns the field of g that a line's label names, and the text after the label. The field is nil if the
// line has no known label.
func labelledField(g *loop.Guardrail, line string) (*string, string) {
	label, rest, _ := strings.Cut(line, ":")
	rest = strings.TrimSpace(strings.TrimPrefix(rest, "**"))
	switch strings.ToLower(strings.Trim(label, "-*_ \t")) {
	case "trigger":
		return &g.Trigger, rest
	case "instruction":
		return &g.Instruction, rest
	case "stuck task":
		return &g.Task, rest
	case "added after":
		return &g.AddedAfter, rest
	}
	return nil, ""
}

// Add returns the text `file` with a guardrail appended. If the text already has the same lesson, Add returns it
// unchanged, and the result `added` is false.
func Add(file string, g loop.Guardrail) (text string, added bool, err error) {
	g = Tidy(g)
	entry := Format(g)
	switch {
	case g.Instruction == "":
		return "", false, loop.Problemf("a guardrail needs an instruction").Fix("say what to do next time")
	case len(entry) > MaxGuardrail:
		return "", false, loop.Problemf("the guardrail is over the limit of %d bytes", MaxGuardrail).Fix("shorten it")
	case len(file)+len(entry) > MaxFile:
		return "", false, loop.Problemf("the guardrails file is at its limit of %d MiB", MaxFile>>20).
			Fix("delete lessons that no longer hold")
	case slices.ContainsFunc(Parse(file), func(known loop.Guardrail) bool { return lessonKey(known) == lessonKey(g) }):
		return file, false, nil
	}

	switch {
	case file == "":
		file = heading
	case !strings.HasSuffix(file, "\n"):
		file += "\n"
	}
	return file + "\n" + entry, true, nil
}

// Tidy puts each field of a guardrail on one line, so that no field can be read back as a label or heading. If the
// guardrail has no title, Tidy makes one from the instruction.
func Tidy(g loop.Guardrail) loop.Guardrail {
	for _, field := range []*string{&g.Title, &g.Trigger, &g.Instruction, &g.AddedAfter, &g.Task} {
		*field = strings.Join(strings.Fields(strings.ToValidUTF8(*field, "")), " ")
	}
	if g.Title == "" {
		g.Title = loop.Headline(g.Instruction)
	}
	return g
}

// Format returns one guardrail as Markdown, in the form that [Parse] reads.
func Format(g loop.Guardrail) string {
	var text strings.Builder
	fmt.Fprintf(&text, "### Sign: %s\n", g.Title)
	fields := []struct{ label, value string }{
		{"Trigger", g.Trigger}, {"Instruction", g.Instruction}, {"Stuck task", g.Task}, {"Added after", g.AddedAfter},
	}
	for _, field := range fields {
		if field.value != "" {
			fmt.Fprintf(&text, "- **%s:** %s\n", field.label, field.value)
		}
	}
	return text.String()
}

// Distinct removes each guardrail that has the same lesson as an earlier one. It modifies the slice.
func Distinct(all []loop.Guardrail) []loop.Guardrail {
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(g loop.Guardrail) bool {
		known := seen[lessonKey(g)]
		seen[lessonKey(g)] = true
		return known
	})
}

// lessonKey returns the same string for guardrails that differ only in title, letter case, spacing or punctuation.
func lessonKey(g loop.Guardrail) string {
	text := strings.ToLower(g.Task + " " + g.Trigger + " " + g.Instruction)
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(".,;!", r) }
	return strings.Join(strings.FieldsFunc(text, isSeparator), " ")
}
