package control

import (
	"context"

	"ralph/loop"
	"ralph/loop/changeset"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/secret"
)

// Changes returns what the loop has changed. If task is not empty, it returns only that task's changes.
func (l *Loop) Changes(ctx context.Context, task string) (changeset.Set, error) {
	src, tasks, err := changeSource(ctx, l)
	if err != nil {
		return changeset.Set{}, err
	}
	if task == "" {
		return src.Whole(ctx)
	}
	if _, isListed := loop.Find(tasks, task); !isListed && !src.Ledger.HasWorkedOn(task) {
		return changeset.Set{}, loop.Problemf("loop %s has no task %q", l.ID, task).Fix("`ralph tasks` shows the ids")
	}
	return src.OfTask(ctx, task)
}

func changeSource(ctx context.Context, l *Loop) (changeset.Source, []loop.Task, error) {
	ledger, err := loop.ReadLedger(l.Events())
	if err != nil {
		return changeset.Source{}, nil, err
	}
	return sourceOf(ctx, l, ledger)
}

func sourceOf(ctx context.Context, l *Loop, ledger *loop.Ledger) (changeset.Source, []loop.Task, error) {
	git, err := l.Repo(ctx)
	if err != nil {
		return changeset.Source{}, nil, err
	}
	s, files, err := l.trusted.Current()
	if err != nil {
		return changeset.Source{}, nil, err
	}
	return changeset.Source{Git: git, Ledger: ledger, IsTaskFile: files.Holds}, s.Tasks(files.List.Tasks), nil
}

// ReportDepth says how much detail a report gives about the changes that the tasks have made.
type ReportDepth struct {
	// Patches asks for the diff of each changed file, in addition to the list of those files.
	Patches bool
	// Task limits the changes to those of one task, unless it is empty.
	Task string
}

// These bounds keep a report quick, however large the work is.
const (
	maxTasksWithChanges = 100
	maxFilesWithPatch   = 200
	maxFilePatch        = 32 << 10
	maxTaskPatches      = 128 << 10
	maxReportPatches    = 2 << 20
)

// FullReport is like [Loop.Report], but adds the files that each task has changed. It does so for a limited number of
// tasks, beginning with those that most need a person's attention.
func (l *Loop) FullReport(ctx context.Context, depth ReportDepth) (report.Report, error) {
	ledger, events := loop.LedgerBeside(l.Events())
	account, err := l.reportOf(events)
	if err != nil {
		return account, err
	}
	src, _, err := sourceOf(ctx, l, ledger)
	if err != nil {
		return account, nil //nolint:nilerr // the journal alone still tells most of it
	}
	room, shown := maxReportPatches, 0
	for _, work := range account.ByNeed() {
		if depth.Task != "" && work.ID != depth.Task || shown == maxTasksWithChanges {
			continue
		}
		shown++
		// If git has pruned a task's work, that task shows no files, and the rest of the report is still made.
		set, _ := src.OfTask(ctx, work.ID)
		work.ChangedFiles = FilesOf(set)
		work.NewDependencies, _ = set.NewDependencies(ctx)
		if depth.Patches {
			room -= addPatches(ctx, work, set, min(room, maxTaskPatches))
		}
		*work = secret.Masked(l.project.Secrets(), *work)
	}
	return account, context.Cause(ctx)
}

// FilesOf converts a set of changes to the list of files in a report.
func FilesOf(set changeset.Set) []report.File {
	files := make([]report.File, len(set.Files))
	for i, change := range set.Files {
		files[i] = report.File{Path: change.Path, Insertions: change.Insertions, Deletions: change.Deletions}
	}
	return files
}

// addPatches adds a task's diffs to its entry in the report, up to a total of `room` bytes. It returns how many bytes
// it has added.
func addPatches(ctx context.Context, work *report.Work, set changeset.Set, room int) (used int) {
	work.HasMorePatches = len(set.Files) > maxFilesWithPatch
	set.Files = set.Files[:min(len(set.Files), maxFilesWithPatch)]
	_ = set.EachPatch(ctx, maxFilePatch, func(patch repo.FilePatch) {
		if used+len(patch.Text) > room {
			work.HasMorePatches = true
			return
		}
		used += len(patch.Text)
		work.Patches = append(work.Patches, report.Patch{Path: patch.Name, Text: patch.Text, IsCut: patch.Cut})
	})
	return used
}
