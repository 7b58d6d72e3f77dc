package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/proc"
	"ralph/loop/store"
)

// A request is handed to a background ralph as a file. That ralph deletes the file
// once its loop has started. Beside it, it writes the loop's id, or why it could not start one.
const (
	startedSuffix  = ".started"
	refusalSuffix  = ".refused"
	handoverPoll   = 2 * time.Millisecond
	handoverExpiry = 20 * time.Second
)

// detach runs a request in a process that outlives this one, and returns as soon as its loop has started.
func (a *app) detach(ctx context.Context, p project, run runRequest) (loop.State, error) {
	handover, err := writeRequest(p, run)
	if err != nil {
		return loop.State{}, err
	}
	defer func() {
		for _, suffix := range []string{"", startedSuffix, refusalSuffix} {
			_ = os.Remove(handover + suffix)
		}
	}()
	executable, err := os.Executable()
	if err != nil {
		return loop.State{}, err
	}
	states, _ := store.StateDir(a.getenv)
	log := filepath.Join(p.Dir(), "runner.log")
	if _, err := proc.Detach([]string{executable, "drive", handover}, p.Root, []string{"RALPH_STATE_DIR=" + states, "RALPH_DIRECTORY="}, log); err != nil {
		return loop.State{}, fmt.Errorf("start ralph in the background: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, handoverExpiry, loop.Problemf("the background ralph did not start").
		Fix("see %s", log))
	defer cancel()
	for isFile(handover) {
		var why loop.Wording
		refusal, _ := os.ReadFile(handover + refusalSuffix)
		if json.Unmarshal(refusal, &why) == nil {
			return loop.State{}, why
		}
		select {
		case <-ctx.Done():
			return loop.State{}, context.Cause(ctx)
		case <-time.After(handoverPoll):
		}
	}
	id, _ := os.ReadFile(handover + startedSuffix) // without it, the newest live loop is the best guess
	return p.Status(string(id))
}

func writeRequest(p project, run runRequest) (string, error) {
	if err := p.MakeDir(); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(p.Dir(), "job-*.json")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(json.NewEncoder(file).Encode(run), file.Close())
}

// driveCommand is the background half of detach.
func (a *app) driveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "drive FILE", Hidden: true, Args: arguments(1, 1),
		RunE: a.inProject(func(ctx context.Context, p project, args []string) error {
			var run runRequest
			data, err := os.ReadFile(args[0])
			if err := errors.Join(err, json.Unmarshal(data, &run)); err != nil {
				return err
			}
			l, err := a.take(ctx, p, run)
			if err != nil {
				refusal, _ := json.Marshal(loop.Word(control.Explain(err), run.Words))
				_ = os.WriteFile(args[0]+refusalSuffix, refusal, 0o600) // without it, the caller names the log
				return err
			}
			defer l.Close()
			_ = os.WriteFile(args[0]+startedSuffix, []byte(l.ID), 0o600)
			_ = os.Remove(args[0])
			// activity.log has what the screen would show.
			run.Draft.Settings.Output.Stream = false
			_, err = a.drive(ctx, p, l, run, ui.NewScreen(io.Discard, a.getenv))
			return err
		}),
	}
}
