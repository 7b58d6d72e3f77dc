package testrun

// newParsers is the table of test runners. It returns a new parser for each of them, and all the parsers report to the
// collector c.
func newParsers(c *collector, gate Gate) (exclusive []exclusiveParser, shared []parser) {
	exclusive = []exclusiveParser{
		newGoParser(c, gate),
		&proveParser{collector: c},
	}
	shared = []parser{
		newPytestParser(c, gate),
		&unittestParser{collector: c},
		&tapParser{collector: c},
		&specParser{collector: c},
		&jestParser{collector: c},
		&vitestParser{collector: c},
		&mochaParser{collector: c},
		&cargoParser{collector: c},
		&countParser{collector: c},
	}
	return exclusive, shared
}

// A parser reads the output of one test runner. It is also given the lines of other programs, and must ignore those.
type parser interface {
	read(l line)
	// end is called once, after the last line.
	end()
}

// An exclusiveParser is a parser that keeps the lines which it takes from all other parsers. It is for a test runner
// that echoes whatever its tests print, because that text could be mistaken for another test runner's results.
type exclusiveParser interface {
	// take reports whether the line l belongs to this parser's test runner. If it does, `shown` is the text to display
	// instead of the line. The parameter `whole` is the same line with its line break.
	take(l line, whole string) (shown string, taken bool)
	// end is called once, after the last line. It returns any output that the parser has kept back and that should
	// still be shown.
	end() (shown string)
}

// A lineHider is a parser whose test runner prints extra lines because of the variables that [Env] adds.
type lineHider interface {
	// hides reports whether the line l, which the parser has just read, was printed only because of the variables from
	// [Env]. Such a line is not shown to the user.
	hides(l line) bool
}

// A line is one line of a gate's output.
type line struct {
	// raw is the line without its line break, and text is raw without white space at either end.
	raw, text string
	// indent is the number of spaces at the start of the line.
	indent int
}
