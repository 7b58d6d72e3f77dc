package hooks

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"ralph/loop"
)

// maxArguments bounds the text after /ralph:loop. A longer task belongs in a file.
const maxArguments = 64 << 10

// ParseArguments sets flags from the text after /ralph:loop and returns the task.
//
// No shell is involved. The task is the text that is not flags, exactly as typed,
// less one pair of quotes around the whole of it. A word that looks like a flag
// must be one, unless it is inside quotes or backticks, or follows a lone "--".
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
		// macOS turns two hyphens into a dash as they are typed.
		if name, _, _ := strings.Cut(strings.TrimLeft(word, "–—"), "="); !strings.HasPrefix(word, name) && flags.Lookup(name) != nil {
			word = "--" + strings.TrimLeft(word, "–—")
		}
		if !looksLikeFlag(word) {
			prose.WriteString(space + word)
			continue
		}
		name, value, attached := strings.Cut(word, "=")
		if attached {
			_, value, rest = nextWord(value + rest)
			word = name + "=" + unquote(value)
		}
		argv = append(argv, word)
		if !attached && takesValue(flags, name) {
			if _, value, rest = nextWord(rest); value != "" {
				argv = append(argv, unquote(value))
			}
		}
	}
	if err := flags.Parse(argv); err != nil {
		return "", err
	}
	return unquote(strings.TrimSpace(prose.String())), nil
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

// nextWord returns the white space at the start of text, the word after it, and
// the rest. A quotation is part of one word.
func nextWord(text string) (space, word, rest string) {
	start := strings.TrimLeftFunc(text, unicode.IsSpace)
	quoted := quotation(start)
	tail, rest := cutWord(start[len(quoted):])
	return text[:len(text)-len(start)], quoted + tail, rest
}

// quotation returns the quoted text at the start of text, with its marks. A mark
// that is followed by a letter is an apostrophe, and closes nothing.
func quotation(text string) string {
	open, size := utf8.DecodeRuneInString(text)
	closer, ok := closers(open)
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

func closers(open rune) (rune, bool) {
	switch open {
	case '“':
		return '”', true
	case '‘':
		return '’', true
	}
	return open, open == '"' || open == '\'' || open == '`'
}

// unquote removes the marks from a text that is one quotation. Backticks stay: they mark code.
func unquote(text string) string {
	if text == "" || text[0] == '`' || quotation(text) != text {
		return text
	}
	_, open := utf8.DecodeRuneInString(text)
	closer, size := utf8.DecodeLastRuneInString(text)
	return strings.ReplaceAll(text[open:len(text)-size], `\`+string(closer), string(closer))
}
