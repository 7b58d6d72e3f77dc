// Package guardrail reads and writes the Markdown file of lessons, which people edit too.
package guardrail

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
)

// Size limits, in bytes.
const (
	MaxFile      = 1 << 20
	MaxGuardrail = 4000
)

const heading = "# Guardrails\n"

// Parse reads a file of guardrails. Every heading starts one, and text with no
// label is its instruction, so that free notes count too.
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
		if labelled, rest := labelled(&all[len(all)-1], line); labelled != nil {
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

// titleIn returns the title of a line that is a heading.
func titleIn(line string) (string, bool) {
	title := strings.TrimLeft(line, "#")
	isHeading := title != line && strings.HasPrefix(title, " ")
	return strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(title), "Sign:")), isHeading
}

// Remove returns the file without the guardrails that match. One ends at its first blank line, since what follows
// that is a person's note.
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

// labelled returns the field of g that line is labelled as, and the text after the label.
func labelled(g *loop.Guardrail, line string) (*string, string) {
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

// Add returns the file with g at its end, and false if it holds that lesson already.
func Add(file string, g loop.Guardrail) (string, bool, error) {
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
	case slices.ContainsFunc(Parse(file), func(known loop.Guardrail) bool { return lesson(known) == lesson(g) }):
		return file, false, nil
	case file == "":
		file = heading
	case !strings.HasSuffix(file, "\n"):
		file += "\n"
	}
	return file + "\n" + entry, true, nil
}

// Tidy puts each field on one line, so that none can pass for another in the file, and gives g a title.
func Tidy(g loop.Guardrail) loop.Guardrail {
	for _, field := range []*string{&g.Title, &g.Trigger, &g.Instruction, &g.AddedAfter, &g.Task} {
		*field = strings.Join(strings.Fields(strings.ToValidUTF8(*field, "")), " ")
	}
	if g.Title == "" {
		g.Title = loop.Headline(g.Instruction)
	}
	return g
}

// Format writes one guardrail.
func Format(g loop.Guardrail) string {
	var text strings.Builder
	fmt.Fprintf(&text, "### Sign: %s\n", g.Title)
	for _, field := range [][2]string{
		{"Trigger", g.Trigger}, {"Instruction", g.Instruction}, {"Stuck task", g.Task}, {"Added after", g.AddedAfter},
	} {
		if field[1] != "" {
			fmt.Fprintf(&text, "- **%s:** %s\n", field[0], field[1])
		}
	}
	return text.String()
}

// Distinct drops each guardrail whose lesson an earlier one teaches.
func Distinct(all []loop.Guardrail) []loop.Guardrail {
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(g loop.Guardrail) bool {
		known := seen[lesson(g)]
		seen[lesson(g)] = true
		return known
	})
}

// lesson is equal for guardrails that differ only in title, case, spacing or the ends of sentences.
func lesson(g loop.Guardrail) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(g.Task+" "+g.Trigger+" "+g.Instruction), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(".,;!", r)
	}), " ")
}
