package loop

import "strings"

// Review is the verdict and the findings in a reviewer's document.
type Review struct {
	Verdict  string    `json:"verdict,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is one fault that a reviewer has found.
type Finding struct {
	// Severity is critical, major or minor. It is empty if the reviewer gave none.
	Severity string `json:"severity,omitempty"`
	Text     string `json:"text"`
}

// Title returns the first line of the finding, shortened if it is long.
func (f Finding) Title() string { return Headline(strings.ReplaceAll(f.Text, "**", "")) }

// IsReady reports whether the reviewer's verdict says that the work is ready, either as it is or after some changes.
func (r Review) IsReady() bool {
	return strings.HasPrefix(strings.ToLower(strings.Trim(r.Verdict, `"' `)), "ready")
}
