package devcontainer

import (
	"cmp"
	"encoding/json"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"ralph/loop/textfile"
)

// dockerfile holds the few facts that ralph needs from a Dockerfile before the build, such as the images and files that
// it uses. Parsing never fails, because the builder will report any mistakes.
type dockerfile struct {
	syntax string
	stages []stage
	// sources lists what COPY and ADD take from the context.
	sources []string
}

type stage struct {
	name string
	// uses lists the images and the other stages that the stage needs.
	uses []string
}

func parseDockerfile(data []byte, buildArgs map[string]string) dockerfile {
	lines := strings.Split(textfile.Decode(data), "\n")
	directives := readDirectives(lines)
	parsed := dockerfile{syntax: directives["syntax"]}
	globals := map[string]string{}
	for words := range instructions(lines, cmp.Or(directives["escape"], `\`)) {
		keyword, flags, operands := splitInstruction(words)
		switch {
		case len(operands) == 0:
		case keyword == "FROM":
			next := stage{uses: []string{expandArgs(operands[0], globals)}}
			if len(operands) == 3 {
				next.name = strings.ToLower(operands[2])
			}
			parsed.stages = append(parsed.stages, next)
		case len(parsed.stages) > 0:
			parsed.addStep(keyword, flags, operands, globals)
		case keyword == "ARG":
			for _, operand := range operands {
				name, value, _ := strings.Cut(operand, "=")
				if given, ok := buildArgs[name]; ok {
					globals[name] = given
				} else {
					globals[name] = expandArgs(value, globals)
				}
			}
		}
	}
	return parsed
}

// addStep records the images, stages and context files that one instruction of the current stage reads.
func (d *dockerfile) addStep(keyword string, flags, operands []string, globals map[string]string) {
	current := &d.stages[len(d.stages)-1]
	fromContext := keyword == "COPY" || keyword == "ADD"
	for _, flag := range flags {
		for field := range strings.SplitSeq(strings.TrimPrefix(flag[2:], "mount="), ",") {
			if from, ok := strings.CutPrefix(field, "from="); ok {
				current.uses, fromContext = append(current.uses, expandArgs(from, globals)), false
			}
		}
	}
	if fromContext {
		var array []string
		if json.Unmarshal([]byte(strings.Join(operands, " ")), &array) == nil && len(array) > 0 {
			operands = array
		}
		d.sources = append(d.sources, operands[:len(operands)-1]...)
	}
}

// images lists the images that are needed to build the stage named `target`. If no stage has that name, as when
// `target` is empty, it lists the images for the last stage.
func (d dockerfile) images(target string) []string {
	images := []string{d.syntax}
	find := func(stages []stage, name string) int {
		if index, err := strconv.Atoi(name); err == nil && index >= 0 && index < len(stages) {
			return index
		}
		return slices.IndexFunc(stages, func(s stage) bool { return name != "" && s.name == strings.ToLower(name) })
	}
	last := find(d.stages, target)
	if last < 0 {
		last = len(d.stages) - 1
	}
	needed := map[int]bool{last: true}
	for i := last; i >= 0; i-- {
		if !needed[i] {
			continue
		}
		for _, name := range d.stages[i].uses {
			if earlier := find(d.stages[:i], name); earlier >= 0 {
				needed[earlier] = true
			} else {
				images = append(images, name)
			}
		}
	}
	slices.Sort(images)
	return slices.DeleteFunc(slices.Compact(images), func(name string) bool { return name == "" || name == "scratch" })
}

// readDirectives reads the "# name=value" lines that open the file.
func readDirectives(lines []string) map[string]string {
	directives := map[string]string{}
	for _, line := range lines {
		comment, isComment := strings.CutPrefix(line, "#")
		name, value, ok := strings.Cut(comment, "=")
		if !isComment || !ok {
			break
		}
		directives[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	return directives
}

// instructions yields the words of each instruction, without comments and heredoc bodies.
func instructions(lines []string, escape string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var text strings.Builder
		var heredocs []string
		for _, line := range lines {
			trimmed := strings.TrimSpace(line)
			switch {
			case len(heredocs) > 0:
				if trimmed == heredocs[0] {
					heredocs = heredocs[1:]
				}
			case trimmed == "" || trimmed[0] == '#':
			case strings.HasSuffix(trimmed, escape):
				text.WriteString(line[:strings.LastIndex(line, escape)])
			default:
				words := strings.Fields(text.String() + line)
				text.Reset()
				heredocs = heredocEnds(words)
				if len(words) > 0 && !yield(words) {
					return
				}
			}
		}
	}
}

func heredocEnds(words []string) (ends []string) {
	for _, word := range words {
		if end, ok := strings.CutPrefix(word, "<<"); ok {
			if end = strings.Trim(end, `-"'`); isVariableName(end) {
				ends = append(ends, end)
			}
		}
	}
	return ends
}

func splitInstruction(words []string) (keyword string, flags, operands []string) {
	end := 1
	for end < len(words) && strings.HasPrefix(words[end], "--") {
		end++
	}
	return strings.ToUpper(words[0]), words[1:end], words[end:]
}

// expandArgs unquotes a word and expands $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD}. It returns "" for a word that
// only the builder can expand, or that grows too long.
func expandArgs(word string, args map[string]string) string {
	known, length := true, 0
	word = os.Expand(strings.NewReplacer(`"`, "", `'`, "").Replace(word), func(reference string) string {
		name, modifier, _ := strings.Cut(reference, ":")
		value, declared := args[name]
		if other, ok := strings.CutPrefix(modifier, "-"); ok {
			value = cmp.Or(value, other)
		} else if other, ok := strings.CutPrefix(modifier, "+"); ok && value != "" {
			value = other
		}
		length += len(value)
		if known = known && (declared || modifier != "") && length < 4096; !known {
			return ""
		}
		return value
	})
	if !known || strings.ContainsAny(word, "${}") {
		return ""
	}
	return word
}
