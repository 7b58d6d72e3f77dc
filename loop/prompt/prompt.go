// Package prompt writes what agents are told. No prompt grows with the plan or
// with the loop's history: every part that could is bounded here.
package prompt

import (
	"embed"
	"strings"
	"sync"
	"text/template"

	"ralph/loop"
)

//go:embed templates
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"excerpt": loop.Excerpt, "fence": fence, "quote": quote}
	funcs["number"] = func(index int) int { return index + 1 }
	return template.Must(template.New("").Funcs(funcs).ParseFS(files, "templates/iteration.md", "templates/critic.md",
		"templates/feedback.md"))
})

func render[Data any](name string, data Data) string {
	var text strings.Builder
	if err := templates().ExecuteTemplate(&text, name, data); err != nil {
		// An error can only be a bug in ralph, because the templates and their data are ralph's own.
		panic(err)
	}
	return strings.TrimSpace(text.String()) + "\n"
}

// fence wraps text in a Markdown code block. It makes the fence so long that nothing in the text can close it.
func fence(text string) string {
	mark := "```"
	for strings.Contains(text, mark) {
		mark += mark
	}
	return mark + "\n" + strings.TrimRight(text, "\n") + "\n" + mark
}

func quote(text string) string {
	return "> " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n> ")
}

// maxDiff is how many bytes of a diff a prompt shows. The agent can read the files for the rest.
const maxDiff = 100 << 10

// Diff returns a section of a prompt that shows a diff under the given title.
func Diff(title, diff string) string {
	return "## " + title + "\n\n" + fence(loop.Excerpt(diff, maxDiff))
}

// Example returns a section of a prompt that shows the content of a sample file under the given title.
func Example(title, file string) string { return "## " + title + "\n\n" + fence(file) }
