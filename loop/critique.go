package loop

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"ralph/loop/lazy"
)

// maxRejections is the number of rejections by the critic after which a task is set aside.
const maxRejections = 3

// Critique is the critic's answer to a claim.
type Critique struct {
	Approved bool   `json:"approved"`
	Reasons  string `json:"reasons,omitempty"`
	// Criteria holds the critic's verdict on each acceptance criterion that it named.
	Criteria []Verdict `json:"criteria,omitempty"`
	// Outside lists the parts of the change that the task does not ask for.
	Outside []string `json:"outside,omitempty"`
	// IsSilent says that the critic has neither approved nor rejected.
	IsSilent bool `json:"-"`
}

// Verdict is the critic's finding on one acceptance criterion.
type Verdict struct {
	Criterion string `json:"criterion"`
	Met       bool   `json:"met"`
	Evidence  string `json:"evidence,omitempty"`
}

// String gives the verdict on one line.
func (v Verdict) String() string {
	finding := " is not met"
	if v.Met {
		finding = " is met"
	}
	return strings.TrimSuffix(strconv.Quote(v.Criterion)+finding+": "+v.Evidence, ": ")
}

// Objection says on one line why the critic did not approve.
func (c Critique) Objection() string {
	if i := slices.IndexFunc(c.Criteria, Verdict.isUnmet); i >= 0 {
		return c.Criteria[i].String()
	}
	return cmp.Or(Headline(c.Reasons), "it gave no reason")
}

// Objections returns everything that the critic has said against a claim.
func (c Critique) Objections() string {
	var parts []string
	for _, verdict := range c.Criteria {
		if !verdict.Met {
			parts = append(parts, "- "+verdict.String())
		}
	}
	return strings.TrimSpace(strings.Join(parts, "\n") + "\n\n" + c.Reasons)
}

func (v Verdict) isUnmet() bool { return !v.Met }

// These bounds limit how much of a critique is kept.
const (
	maxFindings = 50
	maxEvidence = 500
)

// criterionLine matches "2. NOT MET: evidence", with any Markdown around its parts.
var criterionLine = lazy.Regexp(`^[-*_# ]*(?i:criterion )?(\d{1,3})[.):][*_ ]*` +
	`(MET|NOT MET|UNMET)\b[*_]*[:.\s–—-]*[*_]*(.*)`)

// ReadCritique parses a critic's final message, which refers to the task's criteria by their numbers, starting at 1.
// The claim is approved only if the critic clearly says so and finds no criterion unmet.
func ReadCritique(message, prompt string, criteria []string) Critique {
	var critique Critique
	var rest []string
	message = WithoutEcho(message, prompt)
	for line := range strings.Lines(message) {
		if !critique.takeFinding(strings.TrimSpace(line), criteria) {
			rest = append(rest, line)
		}
	}
	critique.Reasons = Account(withoutTag(strings.Join(rest, ""), "verdict"), "")
	approved, given := readVerdict(ownLines(message, prompt))
	critique.Approved = approved && !slices.ContainsFunc(critique.Criteria, Verdict.isUnmet)
	critique.IsSilent = !given && !slices.ContainsFunc(critique.Criteria, Verdict.isUnmet)
	return critique
}

// takeFinding adds a line of the critic's message to the critique if the line judges a criterion or names work outside
// the task. It reports whether the line is of either kind.
func (c *Critique) takeFinding(line string, criteria []string) bool {
	if outside, ok := strings.CutPrefix(strings.TrimLeft(line, decoration+"-"), "OUTSIDE"); ok {
		outside = strings.Trim(outside, decoration+":")
		isNothing := slices.Contains([]string{"", "none", "nothing"}, strings.ToLower(strings.Trim(outside, ".")))
		if !isNothing && len(c.Outside) < maxFindings {
			c.Outside = append(c.Outside, Excerpt(outside, maxEvidence))
		}
		return true
	}
	match := criterionLine().FindStringSubmatch(line)
	if match == nil {
		return false
	}
	verdict := Verdict{Criterion: "criterion " + match[1], Met: match[2] == "MET"}
	verdict.Evidence = Excerpt(strings.TrimSpace(match[3]), maxEvidence)
	if number, _ := strconv.Atoi(match[1]); number >= 1 && number <= len(criteria) {
		verdict.Criterion = Headline(criteria[number-1])
	}
	// A critique keeps only maxFindings verdicts. But the first verdict of "not met" is always kept, because it turns
	// the critique into a rejection.
	if len(c.Criteria) < maxFindings || !verdict.Met && !slices.ContainsFunc(c.Criteria, Verdict.isUnmet) {
		c.Criteria = append(c.Criteria, verdict)
	}
	return true
}

// readVerdict looks for <verdict> tags in the lines that the critic itself has written. It reports whether they approve
// the claim, and whether there is any verdict.
func readVerdict(lines []string) (approved, given bool) {
	if strings.Contains(strings.ToUpper(strings.Join(lines, "\n")), "<VERDICT>REJECTED") {
		return false, true
	}
	// A label such as "Verdict:" is removed from the start of each line, because a <verdict> tag is recognised only at
	// the start of a sentence.
	for i, line := range lines {
		label, rest, ok := strings.Cut(line, ":")
		if ok && strings.HasSuffix(strings.ToLower(strings.Trim(label, decoration)), "verdict") {
			lines[i] = rest
		}
	}
	verdicts := tagTexts(lines, "verdict")
	dissents := func(verdict string) bool { return !strings.EqualFold(verdict, "APPROVED") }
	return len(verdicts) > 0 && !slices.ContainsFunc(verdicts, dissents), len(verdicts) > 0
}
