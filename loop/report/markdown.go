package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
)

// Markdown returns the report as a Markdown document.
func (r Report) Markdown() string {
	var md strings.Builder
	state, why := Heading(r.Summary)
	fmt.Fprintf(&md, "# %s\n\n", Join("\n\n", text(state), text(why)))
	fmt.Fprintf(&md, "- Goal: %s\n", text(r.Goal))
	started := "started " + r.StartedAt.Local().Format("2006-01-02 15:04")
	fmt.Fprintf(&md, "- Loop: %s\n", Join(", ", code(r.ID), labelled("on", code(r.Branch)), started))
	fmt.Fprintf(&md, "- Totals: %s\n", strings.Join(r.Totals(), "; "))
	if parts := r.WhereTimeWent(); parts != "" {
		fmt.Fprintf(&md, "- Time: %s\n", parts)
	}
	fmt.Fprintf(&md, "- Next: %s\n", code(r.Next))
	for _, s := range r.Attention() {
		fmt.Fprintf(&md, "\n## %s\n\n", s.Title)
		for _, item := range s.Items {
			line := Join(" — ", text(item.Text), text(item.Detail), code(item.Place), code(item.Command))
			fmt.Fprintf(&md, "- %s\n", line)
		}
	}
	for i, work := range r.ByNeed() {
		if i == 0 {
			md.WriteString("\n## Tasks\n")
		}
		work.markdown(&md)
	}
	if len(r.Guardrails) > 0 {
		md.WriteString("\n## Guardrails recorded\n\n")
		for _, g := range r.Guardrails {
			fmt.Fprintf(&md, "- %s\n", text(Join(": ", g.Title, g.Instruction)))
		}
	}
	if len(r.Helpers) > 0 {
		fmt.Fprintf(&md, "\n## Agents made\n\n%s\n", text(strings.Join(r.Helpers, ", ")))
	}
	r.markdownTimeline(&md)
	return md.String()
}

func (w *Work) markdown(md *strings.Builder) {
	fmt.Fprintf(md, "\n### %s\n\n- %s: %s\n", text(w.Name()), Capital(string(w.Standing)), w.Facts())
	for _, detail := range w.Details() {
		switch {
		case detail.IsCode:
			fmt.Fprintf(md, "- %s: %s\n", detail.Label, strings.Join(each(detail.Lines, code), ", "))
		case len(detail.Lines) == 1:
			fmt.Fprintf(md, "- %s: %s\n", detail.Label, text(detail.Lines[0]))
		default:
			fmt.Fprintf(md, "- %s:\n  - %s\n", detail.Label, strings.Join(each(detail.Lines, text), "\n  - "))
		}
	}
	if said := text(loop.Excerpt(w.Summary, 600)); said != "" {
		fmt.Fprintf(md, "- The agent said: %s\n", said)
	}
	if len(w.ChangedFiles) > 0 {
		fmt.Fprintf(md, "- Diff: %s\n", code(w.DiffCommand()))
	}
}

func (r Report) markdownTimeline(md *strings.Builder) {
	moments, note := latest(r.timeline())
	if len(moments) == 0 {
		return
	}
	md.WriteString("\n## Timeline\n\n")
	if note != "" {
		md.WriteString(note + "\n\n")
	}
	md.WriteString("| Began | Iteration | What | Result | Time | Cost |\n|---|--:|---|---|--:|--:|\n")
	for _, m := range moments {
		iteration, cost := "", ""
		if m.Turn != nil {
			iteration, cost = strconv.Itoa(m.Turn.Iteration), Cost(m.Turn.CostUSD)
		}
		fmt.Fprintf(md, "| %s | %s | %s | %s | %s | %s |\n",
			Clock(m.At, r.StartedAt), iteration, text(m.What), text(m.Result), Duration(m.Wall), cost)
	}
}

// text returns `words` as one line with all Markdown escaped, so that the line is plain text wherever it is placed. The
// only Markdown that it keeps is simple code spans, such as those that ralph puts around a command.
func text(words string) string {
	parts := spans(OneLine(words))
	for i := 0; i < len(parts); i += 2 {
		parts[i] = escape(parts[i])
	}
	return strings.Join(parts, "`")
}

// spans splits Markdown text at its backticks, so that the parts alternate between plain text and code. It leaves the
// text in one part if a backtick is unpaired or doubled. It also does so if the text contains "|", which ends a table
// cell even inside a code span.
func spans(words string) []string {
	parts := strings.Split(words, "`")
	if len(parts)%2 == 0 || strings.Contains(words, "``") || strings.Contains(words, "|") {
		return []string{words}
	}
	return parts
}

func escape(words string) string {
	// first is the number of digits at the start of `words`. A "." or ")" right after those digits must be escaped,
	// because Markdown would read it as the start of a numbered list.
	first := len(words) - len(strings.TrimLeft(words, "0123456789"))
	inWord := func(i int) bool {
		return i >= 0 && i < len(words) && words[i] < utf8.RuneSelf &&
			unicode.In(rune(words[i]), unicode.Letter, unicode.Digit)
	}
	var escaped strings.Builder
	for i, r := range words {
		switch {
		case r == '_' && inWord(i-1) && inWord(i+1):
		case i == 0 && strings.ContainsRune("-+>", r), i > 0 && i == first && strings.ContainsRune(".)", r),
			strings.ContainsRune("\\`*_[<|&~#", r):
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// code returns `words` as a Markdown code span on one line, or "" if `words` is blank.
func code(words string) string {
	if words = OneLine(words); words == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(words, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		words = " " + words + " "
	}
	return fence + words + fence
}
