package mcpserver

import (
	"context"
	"strings"
	"unicode/utf8"

	"ralph/loop"
	"ralph/loop/changeset"
	"ralph/loop/control"
	"ralph/loop/repo"
	"ralph/loop/report"
)

// workLine is one entry in the result of ralph_diff. It says what has become of one task, and how strong the proof is.
type workLine struct {
	ID       string          `json:"id"`
	Title    string          `json:"title"`
	Standing report.Standing `json:"standing"`
	Proof    loop.Grade      `json:"proof,omitempty"`
	Doubts   int             `json:"doubts,omitempty"`
}

// These constants limit what the first page of ralph_diff says about the tasks. maxWorkLines is the most tasks that it
// lists, and maxDetails is about the most bytes of details on a single task.
const (
	maxWorkLines = 15
	maxDetails   = 1800
)

func showDiff(ctx context.Context, c call, args diffArgs) (result, error) {
	l, err := c.project.Loop(c.loopID)
	if err != nil {
		return result{}, err
	}
	set, err := l.Changes(ctx, args.Task)
	if err != nil {
		return result{}, err
	}
	r, err := c.stateResult(l.Status())
	if err != nil {
		return result{}, err
	}

	// These fields of the result are cleared to leave more room for the list of files or the diff.
	r.Gates, r.Workers, r.Questions = nil, nil, nil
	r.Cursor = &args.Cursor
	if args.Path != "" {
		return patchPage(ctx, c, r, set.Within(args.Path))
	}
	if args.Cursor == 0 {
		if err := describeWork(l, args.Task, &r); err != nil {
			return result{}, err
		}
	}
	return filesPage(r, control.FilesOf(set)), nil
}

// describeWork adds the details of the given task to r. With no task, it adds one line for each of the tasks that
// most need a person's attention.
func describeWork(l *control.Loop, task string, r *result) error {
	account, err := l.Report()
	for _, work := range account.ByNeed() {
		switch {
		case task == "" && len(r.Work) < maxWorkLines:
			r.Work = append(r.Work, workLine{
				ID:       work.ID,
				Title:    loop.Excerpt(work.Title, 60),
				Standing: work.Standing,
				Proof:    work.Proof,
				Doubts:   len(work.Doubts),
			})
		case task == work.ID:
			var lines []string
			for _, detail := range work.Details() {
				lines = append(lines, detail.Label+": "+strings.Join(detail.Lines, "; "))
			}
			r.Details = loop.Excerpt(strings.Join(lines, "\n"), maxDetails)
		}
	}
	return err
}

// filesPage returns r with as many of the changed files as fit into one tool result. It begins at the index in
// r.Cursor, and moves the cursor past the files that it has added. It adds the first file even if that does not fit.
func filesPage(r result, files []report.File) result {
	r.Files = []report.File{}
	r.Next = "Call ralph_diff with a path for the diff of that file or folder, or with . for all."
	for _, file := range files[min(*r.Cursor, int64(len(files))):] {
		longer := r
		longer.Files = append(longer.Files, file)
		longer.More = true
		if len(r.Files) > 0 && !longer.fits() {
			r.More = true
			break
		}
		r.Files = longer.Files
		*r.Cursor++
	}
	return r
}

// maxPatch is how many bytes of one file's diff ralph_diff can page through.
const maxPatch = 4 << 20

// patchPage returns r with as much of the diff of `set` as fits into one tool result. It begins at the byte offset in
// r.Cursor, and moves the cursor past the text that it has added.
func patchPage(ctx context.Context, c call, r result, set changeset.Set) (result, error) {
	if len(set.Files) == 0 {
		return result{}, loop.Problemf("nothing has changed at that path").Fix("leave out `path` to see the files")
	}

	// To save memory, the diff's text before the cursor is skipped. Files are then collected only until there is more
	// text than one page can hold.
	skip := int(*r.Cursor)
	rest := ""
	err := set.EachPatch(ctx, maxPatch, func(patch repo.FilePatch) {
		if len(rest) > maxResult {
			return
		}
		text := c.project.Secrets().Mask(report.Clean(patch.Text))
		if patch.Cut {
			text += "\n(The rest of this file's diff is left out. `ralph diff` has it.)\n"
		}
		rest += text[min(skip, len(text)):]
		skip = max(skip-len(text), 0)
	})

	r.Next = ""
	r.Diff = fittingDiff(r, rest)
	r.More = len(r.Diff) < len(rest)
	*r.Cursor += int64(len(r.Diff))
	return r, err
}

// fittingDiff returns as much of the start of `diff` as can be added to r without making the tool result too large.
// Where possible, it cuts at the end of a line.
func fittingDiff(r result, diff string) string {
	const shortest = 100
	r.More = true // The field takes room too.
	end := min(len(diff), maxResult/2)
	for ; end > 0; end = end * 9 / 10 {
		for end < len(diff) && !utf8.RuneStart(diff[end]) {
			end++
		}
		r.Diff = diff[:end]
		if r.fits() || end < shortest {
			break
		}
	}
	if newline := strings.LastIndexByte(r.Diff, '\n'); newline >= 0 && end < len(diff) {
		return r.Diff[:newline+1]
	}
	return r.Diff
}
