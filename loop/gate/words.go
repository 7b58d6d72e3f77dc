package gate

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for a part of a word whose value is only known when the command runs. No file name can contain it.
const unknown = "\x00"

// wordText returns the text of a shell word without its quotes. $PWD becomes ".", and any other expansion is replaced
// with the constant `unknown`.
func wordText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\ `, " "))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(wordText(part.Parts))
		case *syntax.ParamExp:
			if part.Param != nil && part.Param.Value == "PWD" {
				text.WriteString(".")
			} else {
				text.WriteString(unknown)
			}
		default:
			text.WriteString(unknown)
		}
	}
	return text.String()
}

// join resolves name from the folder dir. An absolute name stays absolute, so it matches no file of the project.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

// operands returns args without its leading options and variable assignments. The parameter `valued` lists the options
// that take a value, and those values are removed too.
func operands(args []string, valued ...string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "=")) {
		if slices.Contains(valued, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// optionValue returns the value of the first option in args that has one of the names, or "".
func optionValue(args []string, names ...string) string {
	for i, arg := range args {
		if name, value, joined := strings.Cut(arg, "="); joined && slices.Contains(names, name) {
			return value
		}
		if slices.Contains(names, arg) && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}
