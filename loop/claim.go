package loop

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Promise is the text with which an agent claims its task.
type Promise struct {
	Text string `json:"text"`
	// Bare says that the <promise> tag is optional. A message then also makes the claim if its last sentence is Text,
	// in upper or lower case.
	Bare bool `json:"bare,omitempty"`
}

// Tag returns the promise as an agent writes it, such as "<promise>DONE</promise>".
func (p Promise) Tag() string { return "<promise>" + p.Text + "</promise>" }

// ClaimedIn reports whether an agent's final message makes the claim. Text that the agent only repeats from its prompt
// does not count.
func (p Promise) ClaimedIn(message, prompt string) bool {
	lines := ownLines(message, prompt)
	want := strings.Join(strings.Fields(p.Text), " ")
	for _, text := range tagTexts(lines, "promise") {
		if text == want {
			return true
		}
	}
	return p.Bare && len(lines) > 0 && strings.EqualFold(lastSentence(lines[len(lines)-1]), want)
}

// BlockedIn returns the reason in the <blocked> tag of an agent's final message, or "" if there is no such tag. The tag
// must be a whole sentence or line in the agent's own words, so a tag in code, in a quotation or in a repeat of the
// prompt is ignored.
func BlockedIn(message, prompt string) string {
	reasons := tagTexts(ownLines(message, prompt), "blocked")
	if len(reasons) == 0 {
		return ""
	}
	return cmp.Or(Excerpt(reasons[0], MaxQuestion), "it gave no reason")
}

// decoration holds the white space and the Markdown characters that may surround a sentence without being part of it.
const decoration = " \t*_#"

// ownLines returns the lines of an agent's message that are the agent's own words. It leaves out blank lines, code,
// HTML comments, quotations and repeats of the prompt.
func ownLines(message, prompt string) []string {
	message = WithoutEcho(message, prompt)
	var lines []string
	// The variable setOff says that a blank line separates the current block of lines from the text before it. Only
	// then is an indented line treated as code.
	fence, setOff, previous := "", false, ""
	for line := range strings.Lines(cutOut(message, "<!--", "-->")) {
		indented := strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")
		line = strings.TrimSpace(line)
		isTag := strings.HasPrefix(line, "<promise>") || strings.HasPrefix(line, "<blocked>")
		// A line that starts with a <promise> or <blocked> tag is ignored if the agent has copied it from the prompt.
		// It counts as copied if the prompt has this line and the line before it, in the same order.
		echoed := previous != "" && isTag && follows(prompt, previous, line)
		previous = cmp.Or(line, previous)
		mark := fenceMark(line)
		switch {
		case fence != "":
			if mark == line && strings.HasPrefix(mark, fence) {
				fence = ""
			}
		case mark != "":
			fence = mark
		case line == "":
			setOff = len(lines) > 0
		case indented && setOff, echoed, strings.HasPrefix(line, ">"):
		default:
			lines, setOff = append(lines, line), false
		}
	}
	return lines
}

// follows reports whether the first occurrence of the string `first` in `text` is followed by the string `second`, with
// only white space between them.
func follows(text, first, second string) bool {
	_, after, found := strings.Cut(text, first)
	return found && strings.HasPrefix(strings.TrimSpace(after), second)
}

// fenceMark returns the backticks or tildes with which a line opens or closes a Markdown code fence. It returns "" for
// any other line.
func fenceMark(line string) string {
	for _, char := range []string{"`", "~"} {
		rest := strings.TrimLeft(line, char)
		if mark := line[:len(line)-len(rest)]; len(mark) >= 3 && !strings.Contains(rest, "`") {
			return mark
		}
	}
	return ""
}

// tagTexts returns the text of each <name> tag that forms a whole sentence or a whole line.
func tagTexts(lines []string, name string) []string {
	var texts []string
	rest := "\n" + strings.Join(lines, "\n") + "\n"
	for {
		before, inside, found := strings.Cut(rest, "<"+name+">")
		text, after, closed := strings.Cut(inside, "</"+name+">")
		if !found || !closed {
			return texts
		}
		if endsSentence(before) && startsSentence(after) {
			texts = append(texts, strings.Join(strings.Fields(text), " "))
		}
		rest = after
	}
}

func endsSentence(before string) bool {
	before = strings.TrimRight(before, decoration)
	if strings.HasSuffix(before, "e.g.") || strings.HasSuffix(before, "i.e.") {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(before)
	return strings.ContainsRune("\n.!?。！", last)
}

func startsSentence(after string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, decoration))
	return strings.ContainsRune("\n.!。！", first) || unicode.IsUpper(first)
}

func lastSentence(line string) string {
	isTrailing := func(r rune) bool { return strings.ContainsRune(".!*_", r) || unicode.IsSpace(r) }
	line = strings.TrimRightFunc(line, isTrailing)
	return strings.Trim(line[strings.LastIndexAny(line, ".!?")+1:], decoration)
}

// withoutTag removes every <name>…</name> from text.
func withoutTag(text, name string) string {
	return strings.TrimSpace(cutOut(text, "<"+name+">", "</"+name+">"))
}

// cutOut removes each part of text that starts with the string `opening` and ends with the string `closing`.
func cutOut(text, opening, closing string) string {
	var kept strings.Builder
	for {
		before, inside, found := strings.Cut(text, opening)
		_, after, closed := strings.Cut(inside, closing)
		if !found || !closed {
			return kept.String() + text
		}
		kept.WriteString(before)
		text = after
	}
}
