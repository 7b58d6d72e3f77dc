package prompt

import (
	"slices"

	"ralph/loop"
)

// Claim holds what the critic's prompt says about a claim.
type Claim struct {
	Goal loop.Goal
	Task loop.Task
	// Context is the text in the list that applies to all its tasks. Rules is the text of the files in the project's
	// .ralph-rules folder.
	Context, Rules string
	// Notes are the user's steering notes.
	Notes []string
	// Feedback is what a person has said about this task.
	Feedback []loop.Feedback
	// Why is the reason for calling the critic.
	Why      string
	Summary  string
	Evidence loop.Evidence
	// Objections are what the critic said against the task's last claim.
	Objections string
	Diff       Patches
	// MayRun says that the critic can run the gates.
	MayRun bool
}

// Criteria returns what the critic gives a verdict on. If a task lists no criteria, its title is the only one.
func (c Claim) Criteria() []string {
	if len(c.Task.Criteria) == 0 {
		return []string{c.Task.Title}
	}
	return c.Task.Criteria
}

// Critic returns the prompt that asks the critic for a verdict on a claim.
func Critic(claim Claim) string {
	claim.Rules = loop.Excerpt(claim.Rules, maxRules)
	if loop.IsSynthetic(claim.Task.ID) {
		claim.Goal.Prompt = ""
	}
	return render("critic.md", claim)
}

// Patches is a diff, file by file, as far as it fits into a prompt.
type Patches struct {
	// Text holds the diffs that fit into the prompt. Each file's diff is either included in full or left out.
	Text string
	// Omitted is the number of changed files whose diffs do not fit into Text. Elsewhere lists those files, or only the
	// first ones if there are many.
	Omitted   int
	Elsewhere []Elsewhere
}

// Elsewhere is a file whose diff is not in the prompt.
type Elsewhere struct {
	Name string
	// Path is the file in which the critic can read the diff. It is empty if the diff was not saved.
	Path string
}

const maxElsewhere = 300

// Include adds `text`, the diff of one file, if there is room for it in the prompt. It reports whether there was room.
// One file may take at most half of the room for diffs.
func (p *Patches) Include(text string) bool {
	fits := len(text) <= maxDiff/2 && len(p.Text)+len(text) <= maxDiff
	if fits {
		p.Text += text
	}
	return fits
}

// Omit records that the diff of the file `name` is not in the prompt, and that the critic can read it in the file
// `path`.
func (p *Patches) Omit(name, path string) {
	p.Omitted++
	if len(p.Elsewhere) < maxElsewhere {
		p.Elsewhere = append(slices.Clip(p.Elsewhere), Elsewhere{loop.Headline(name), path})
	}
}

// Unnamed returns the number of changed files that the prompt neither shows nor lists by name.
func (p Patches) Unnamed() int { return p.Omitted - len(p.Elsewhere) }
