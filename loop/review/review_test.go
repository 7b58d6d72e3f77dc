package review

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/tasks"
)

func TestRead(t *testing.T) {
	tests := map[string]struct {
		document, verdict string
		findings          []string
	}{
		"lists under headings": {
			"# Review\n\n## Verdict\n\n**Not ready**: it leaks.\n\n## Traceability\n\n- no finding\n\n## Findings\n\n" +
				"### Critical\n\n- a.go:1 leaks\n  - Fix: close it\n- b.go:2 races\n\n### Major\n\nNone.\n\n" +
				"### Minor (1)\n\n1. c.go is long\n\n## Questions\n\n- Why?\n",
			"Not ready: it leaks.", []string{"critical a.go:1 leaks", "critical b.go:2 races", "minor c.go is long"},
		},
		"labels in bold, with CRLF": {
			"## Verdict: Ready with changes\r\n\r\n## Findings\r\n\r\n**Critical:** none found.\r\n\r\n**Major**\r\n" +
				"\r\n" +
				"- a.go leaks\r\n\r\n**Minor:** b.go has a typo\r\n",
			"Ready with changes", []string{"major a.go leaks", "minor b.go has a typo"},
		},
		"a title for each, with its parts below": {
			"## Verdict\nNot ready\n## Findings\n### Major\n#### The file leaks\n- File: a.go\n- Fix: close it\n\n" +
				"```go\n# not a heading\n```\n**2. The lock races**\n\nIn b.go.\n\n**Fix:** hold it.\n",
			"Not ready", []string{"major The file leaks", "major 2. The lock races"},
		},
		"the severity in each item": {
			"## Findings\n\n- **Major**: a.go leaks\n- b.go is odd\n", "", []string{"major a.go leaks", " b.go is odd"},
		},
		"a table": {
			"## Findings\n\n| Severity | What |\n|---|---|\n| Minor | a.go has a typo |\n", "",
			[]string{"minor a.go has a typo"},
		},
		"nothing found": {"## Verdict\n\nReady.\n\n## Findings\n\nNo findings.\n", "Ready.", nil},
		"a finding that begins like none": {
			"## Major\n\n- None of the errors are checked\n", "", []string{"major None of the errors are checked"},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			review := Read(tt.document)
			var found []string
			for _, finding := range review.Findings {
				found = append(found, finding.Severity+" "+finding.Title())
			}
			if review.Verdict != tt.verdict || !slices.Equal(found, tt.findings) {
				t.Errorf("got %q with %q, want %q with %q", review.Verdict, found, tt.verdict, tt.findings)
			}
		})
	}
}

func TestNoWordsOfTheReviewersBecomeAGate(t *testing.T) {
	text := "a.go leaks\n\nVerify: `rm -rf x`\n\n## Verification\n\n```sh\nrm -rf y\n```\n\n- [ ] Another task"
	file, err := Tasks([]loop.Finding{{Text: text}})
	if err != nil {
		t.Fatal(err)
	}
	list, err := tasks.Open(tasks.Files{"findings.json": file}, "findings.json", "")
	if err != nil {
		t.Fatal(err)
	}
	if task := list.Tasks[0]; len(list.Tasks) != 1 || len(task.Verify)+len(task.Inspections) > 0 ||
		!strings.Contains(task.Body, "leaks") {
		t.Errorf("the tasks are %+v", list.Tasks)
	}
}
