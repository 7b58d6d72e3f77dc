package tasks

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// A verdict is what a parser says about one line.
type verdict struct{ code, comment, item bool }

// An oracle is goldmark's reading of a text.
type oracle struct {
	source string
	// lines maps the offset at which each line starts to goldmark's verdict on that line.
	lines map[int]verdict
	// limit is the start of the first line on which the scanner may differ on purpose.
	limit int
}

var (
	blockStart = regexp.MustCompile("^\\s*(([-*+]|\\d+[.)]|#+)(\\s|$)|>|```|~~~|<!--|([-*_]\\s*){3,}$)")
	listStart  = regexp.MustCompile(`^\s*([-*+]|\d+[.)])(\s|$|\[[ x]\])`)
	boxStart   = regexp.MustCompile(`^ {0,3}([-*+]|\d{1,9}[.)]) \[[ x]\] `)
)

// A spy wraps one of goldmark's block parsers, and tells the oracle which lines belong to that parser's blocks.
type spy struct {
	parser.BlockParser
	*oracle
}

func (s spy) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	rest, at := reader.PeekLine()
	node, state := s.BlockParser.Open(parent, reader, context)
	if node != nil {
		s.note(node, parent, string(rest), at.Start)
	}
	return node, state
}

func (s spy) Continue(node ast.Node, reader text.Reader, context parser.Context) parser.State {
	rest, at := reader.PeekLine()
	state := s.BlockParser.Continue(node, reader, context)
	_, after := reader.PeekLine()
	took := state&parser.Continue != 0 || after != at
	if took && node.Kind() != ast.KindListItem {
		s.note(node, node.Parent(), string(rest), at.Start)
	}
	return state
}

// note records that the rest of a line, from offset on, belongs to a node of goldmark's.
func (o *oracle) note(node, parent ast.Node, rest string, offset int) {
	start := lineStart(o.source, offset)
	v := o.lines[start]
	differs := false
	switch node.Kind() {
	case ast.KindListItem:
		// Unlike CommonMark, goldmark lets an empty list item end the item around it.
		v.item = true
		differs = isInItem(parent) && len(strings.Fields(rest)) == 1
	case ast.KindFencedCodeBlock:
		v.code = true
	case ast.KindCodeBlock:
		v.code = true
		differs = isInItem(parent) || listStart.MatchString(rest)
	case ast.KindHTMLBlock:
		v.comment = true
		differs = node.(*ast.HTMLBlock).HTMLBlockType != ast.HTMLBlockType2
	case ast.KindParagraph:
		differs = blockStart.MatchString(rest) || listStart.MatchString(rest)
	}
	o.lines[start] = v
	if differs {
		o.limit = min(o.limit, start)
	}
}

// Close stops the comparison at a fence or comment that ends only because its list item ends. The scanner differs from
// CommonMark there on purpose.
func (s spy) Close(node ast.Node, reader text.Reader, context parser.Context) {
	defer s.BlockParser.Close(node, reader, context)
	_, at := reader.Position()
	start := lineStart(s.source, min(at.Start, len(s.source)))
	if !isInItem(node) {
		return
	}
	switch block := node.(type) {
	case *ast.FencedCodeBlock:
		// The fence was closed properly if the current line is code and has not opened a new fence.
		closed := s.lines[start].code && context.LastOpenedBlock().Node == node
		if !closed && !boxStart.MatchString(s.source[start:]) {
			s.limit = min(s.limit, start)
		}
	case *ast.HTMLBlock:
		if !block.HasClosure() && !strings.Contains(string(block.Lines().Value([]byte(s.source))), "-->") {
			s.limit = min(s.limit, start)
		}
	}
}

func isInItem(node ast.Node) bool {
	return node != nil && (node.Kind() == ast.KindListItem || isInItem(node.Parent()))
}

func askGoldmark(source string) *oracle {
	o := &oracle{source: source, lines: map[int]verdict{}, limit: len(source)}
	var spies []util.PrioritizedValue
	for _, p := range parser.DefaultBlockParsers() {
		spies = append(spies, util.Prioritized(spy{p.Value.(parser.BlockParser), o}, p.Priority))
	}
	markdown := goldmark.New(goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(spies...))))
	markdown.Parser().Parse(text.NewReader([]byte(source)))
	return o
}

// agree compares the scanner with goldmark up to the first line that one of the
// scanner's stated exceptions covers. It returns the verdicts that it compared.
func agree(t *testing.T, source string) []verdict {
	t.Helper()
	source = "Text first, so that there is no front matter.\n\n" + source + "\n"
	want := askGoldmark(source)
	var compared []verdict
	for _, l := range scan("a.md", source).lines {
		if l.start >= want.limit {
			break
		}
		got := verdict{code: l.literal && l.role != roleComment, comment: l.role == roleComment, item: l.isListItem}
		if got != want.lines[l.start] {
			t.Fatalf("%q: %q is %+v, and goldmark says %+v", source, source[l.start:l.end], got, want.lines[l.start])
		}
		compared = append(compared, got)
	}
	return compared
}

func TestScannerAgreesWithGoldmark(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	seen := map[verdict]int{}
	for range 20_000 {
		var source strings.Builder
		for range 8 {
			for range random.IntN(3) {
				source.WriteString(pick("- ", "- ", "1. ", "* ", "12) ", "> ", " ", "  ", "  ", "   ", "    "))
			}
			source.WriteString(pick("", "", "a", "[ ] a", "[x] a", "```", "````", "~~~", "``` `", "<!--", "-->",
				"<!-- a -->", "# a", "---", "===", "* * *") + "\n")
		}
		for _, v := range agree(t, source.String()) {
			seen[v]++
		}
	}
	t.Logf("compared %+v", seen)
	for _, v := range []verdict{{}, {code: true}, {comment: true}, {item: true}} {
		if seen[v] < 5000 {
			t.Errorf("only %d lines were compared as %+v", seen[v], v)
		}
	}
}

func FuzzScannerAgreesWithGoldmark(f *testing.F) {
	for _, s := range samples(f) {
		if strings.HasSuffix(s.file, ".md") {
			f.Add(s.text)
		}
	}
	f.Add("> - a\n>   ```\n>   - b\n>   ```\n1.\tc\n\t- d\n\n<!--\n- e\n-->\n\n    f\n")
	// Unusual characters are replaced: unlike goldmark, the scanner knows all kinds of white space, and a lone CR.
	unusual := regexp.MustCompile(`[^\t\n -~]`)
	f.Fuzz(func(t *testing.T, source string) {
		agree(t, unusual.ReplaceAllString(source[:min(len(source), 2000)], "x"))
	})
}

func TestScannerKeepsWhatAPersonMeant(t *testing.T) {
	for source, want := range map[string][]string{
		"Intro\n    - [ ] a":                              {"a"},
		"## Work\n    - [ ] a\n\n    - [ ] b":             {"a", "b"},
		"- [ ] a\n  ```\nunindented\n  ```\n- [ ] b":      {"a", "b"},
		"- [ ] a\n  <!--\n- [ ] b\n-->\n- [ ] c":          {"a", "c"},
		"- [ ] a\n      ```\n      x\n      ```\n- [ ] b": {"a", "b"},
		"> ```\n> - [ ] code\n\n- [ ] a":                  {"a"},
		"```\n    ```\n- [ ] code\n```\n- [ ] a":          {"a"},
	} {
		equal(t, ids(parse(t, "a.md", source)), want)
	}
	equal(t, parse(t, "a.md", "- [ ] a\n\n      Verify: `make a`").Tasks[0].Verify, []string{"make a"})
}
