package tasks

import (
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/unicode/norm"
)

// normalize converts full-width letters and separately stored accents to their usual form, so that texts compare equal.
func normalize(text string) string { return norm.NFKC.String(text) }

// words normalizes text and splits it into its runs of letters and digits, in lower case.
func words(text string) []string { return wordsAsWritten(normalize(text)) }

// wordsAsWritten splits text into its runs of letters and digits, in lower case, without normalizing it.
func wordsAsWritten(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	})
}

// fold reduces a name to its lower-case letters and digits, so that dependsOn, depends_on and "Depends on" are equal.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, normalize(name))
}

// oneLine replaces each run of white space in text with a single space, and trims the ends.
func oneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}

// cleanTitle returns text on one line, without control characters and without an HTML comment at its end.
func cleanTitle(text string) string {
	if before, _, ok := strings.Cut(text, "<!--"); ok && strings.HasSuffix(text, "-->") && before != "" {
		text = before
	}
	text = oneLine(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		text = strings.Join(strings.FieldsFunc(ansi.Strip(text), unicode.IsControl), "")
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// meansNone reports whether a field's value says that there is nothing to list.
func meansNone(value string) bool {
	said := words(value)
	return len(said) == 0 || said[0] == "none" || slices.Contains([]string{"na", "nothing", "no", "tbd"}, fold(value))
}

// paragraphs joins the texts that are not blank, with an empty line between them. It modifies the slice of texts.
func paragraphs(texts ...string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" })
	return strings.TrimSpace(strings.Join(texts, "\n\n"))
}
