package hooks

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"ralph/loop"
)

// maxArguments is the length of the longest text after /ralph:loop. A longer task belongs in a file.
const maxArguments = 64 << 10

// ParseArguments sets flags from the text after /ralph:loop and returns the task.
//
// No shell is involved. The task is all the text that is not flags, exactly as it was typed, except that one pair of
// quotes around the whole task is removed. A word that looks like a flag must be a known flag, unless the word is
// inside quotes or backticks, or follows a lone "--".
func ParseArguments(text string, flags *pflag.FlagSet) (task string, err error) {
	if len(text) > maxArguments {
		return "", loop.Problemf("the command is over %d KiB", maxArguments>>10).
			Fix("put the task in a file and name it with -f")
	}
	var argv []string
	var prose strings.Builder
	for rest := text; rest != ""; {
		space, word, after := nextWord(rest)
		rest = after
		if word == "--" {
			prose.WriteString(rest)
			break
		}
		word = restoreHyphens(word, flags)
		if !looksLikeFlag(word) {
			prose.WriteString(space + word)
			continue
		}

		name, value, attached := strings.Cut(word, "=")
		if attached {
			// In --flag="a b", the quoted value contains a space, so it continues past the current word. The whole
			// value is read here.
			_, value, rest = nextWord(value + rest)
			argv = append(argv, name+"="+unquote(value))
			continue
		}
		argv = append(argv, word)
		if takesValue(flags, name) {
			_, value, rest = nextWord(rest)
			if value != "" {
				argv = append(argv, unquote(value))
			}
		}
	}
	if err := flags.Parse(argv); err != nil {
		return "", err
	}
	return unquote(strings.TrimSpace(prose.String())), nil
}

// restoreHyphens turns a long dash before the name of a known flag back into two hyphens. macOS replaces two hyphens
// with such a dash as they are typed.
func restoreHyphens(word string, flags *pflag.FlagSet) string {
	bare := strings.TrimLeft(word, "–—")
	name, _, _ := strings.Cut(bare, "=")
	if !strings.HasPrefix(word, name) && flags.Lookup(name) != nil {
		return "--" + bare
	}
	return word
}

func looksLikeFlag(word string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(word, "-"), "-")
	first, _ := utf8.DecodeRuneInString(name)
	return name != word && unicode.IsLetter(first)
}

func takesValue(flags *pflag.FlagSet, word string) bool {
	var flag *pflag.Flag
	if name, long := strings.CutPrefix(word, "--"); long {
		flag = flags.Lookup(name)
	} else if len(word) == 2 {
		flag = flags.ShorthandLookup(word[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}

// nextWord returns the white space at the start of text, the word after that space, and the remaining text. A quotation
// at the start of a word belongs to that word, even if the quotation holds spaces.
func nextWord(text string) (space, word, rest string) {
	start := strings.TrimLeftFunc(text, unicode.IsSpace)
	quoted := quotation(start)
	tail, rest := cutWord(start[len(quoted):])
	return text[:len(text)-len(start)], quoted + tail, rest
}

// quotation returns the quoted text at the start of text, with its quotation marks, or "" if there is none. A quotation
// mark that is followed by a letter is an apostrophe, and does not close the quotation. Neither does one that follows a
// backslash.
func quotation(text string) string {
	open, size := utf8.DecodeRuneInString(text)
	closer, ok := closingQuote(open)
	if !ok {
		return ""
	}
	for at, r := range text[size:] {
		end := size + at + utf8.RuneLen(closer)
		if r != closer || text[size+at-1] == '\\' {
			continue
		}
		if next, _ := utf8.DecodeRuneInString(text[end:]); !unicode.IsLetter(next) {
			return text[:end]
		}
	}
	return ""
}

// closingQuote returns the mark that closes a quotation which begins with the character `open`. It reports false if
// that character is not an opening quotation mark.
func closingQuote(open rune) (rune, bool) {
	switch open {
	case '“':
		return '”', true
	case '‘':
		return '’', true
	}
	return open, open == '"' || open == '\'' || open == '`'
}

// unquote removes the quotation marks if the whole text is one quotation. Backticks are kept, because they mark code.
func unquote(text string) string {
	if text == "" || text[0] == '`' || quotation(text) != text {
		return text
	}
	_, open := utf8.DecodeRuneInString(text)
	closer, size := utf8.DecodeLastRuneInString(text)
	return strings.ReplaceAll(text[open:len(text)-size], `\`+string(closer), string(closer))
}
