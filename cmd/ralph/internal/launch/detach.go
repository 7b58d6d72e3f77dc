package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/store"
)

// BackgroundCommand is the hidden command that [Host.Detach] starts. It must call [Project.RunDetached].
const BackgroundCommand = "drive"

// The background process gets its request in a file, and deletes that file once its loop has started. It writes its
// answer to a second file, whose name is the request file's name followed by one of these suffixes.
const (
	startedSuffix = ".started" // holds the loop's id
	refusedSuffix = ".refused" // holds the reason why no loop could start
)

const (
	answerPoll    = 2 * time.Millisecond
	answerTimeout = 20 * time.Second
)

// Detach runs a request in a process that outlives this one. It returns as soon as the loop has started.
func (h Host) Detach(ctx context.Context, p *control.Project, request Request) (loop.State, error) {
	requestFile, err := writeRequest(p, request)
	if err != nil {
		return loop.State{}, err
	}
	defer func() {
		for _, suffix := range []string{"", startedSuffix, refusedSuffix} {
			_ = os.Remove(requestFile + suffix)
		}
	}()

	executable, err := os.Executable()
	if err != nil {
		return loop.State{}, err
	}
	stateDir, _ := store.StateDir(h.Getenv) // The project is open, so the folder is known.
	argv := []string{executable, BackgroundCommand, requestFile}
	env := []string{"RALPH_STATE_DIR=" + stateDir, "RALPH_DIRECTORY="}
	log := filepath.Join(p.Dir(), "runner.log")
	if _, err := proc.Detach(argv, p.Root, env, log); err != nil {
		return loop.State{}, fmt.Errorf("start ralph in the background: %w", err)
	}

	timedOut := loop.Problemf("the background ralph did not start").Fix("see %s", log)
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, timedOut)
	defer cancel()
	id, err := awaitAnswer(ctx, requestFile)
	if err != nil {
		return loop.State{}, err
	}
	return p.Status(id)
}

func writeRequest(p *control.Project, request Request) (name string, _ error) {
	if err := p.MakeDir(); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(p.Dir(), "job-*.json")
	if err != nil {
		return "", err
	}
	writeErr := json.NewEncoder(file).Encode(request)
	closeErr := file.Close()
	return file.Name(), errors.Join(writeErr, closeErr)
}

// awaitAnswer waits until the background process has started its loop, and returns the loop's id. If the loop could not
// start, it returns the reason as an error. If the loop started but its id cannot be read, awaitAnswer returns "",
// which stands for the newest live loop.
func awaitAnswer(ctx context.Context, requestFile string) (string, error) {
	for folder.Exists(requestFile) {
		var why loop.Wording
		refusal, _ := os.ReadFile(requestFile + refusedSuffix)
		if json.Unmarshal(refusal, &why) == nil {
			return "", why
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(answerPoll):
		}
	}
	id, _ := os.ReadFile(requestFile + startedSuffix)
	return string(id), nil
}

// RunDetached runs in the background process that [Host.Detach] starts. It reads the request from requestFile, tells
// the waiting process whether the loop has started, and runs the loop to its end.
func (p *Project) RunDetached(ctx context.Context, requestFile string) error {
	data, err := os.ReadFile(requestFile)
	if err != nil {
		return err
	}
	var request Request
	if err := json.Unmarshal(data, &request); err != nil {
		return err
	}

	l, err := p.Take(ctx, request)
	if err != nil {
		// The parent process is waiting in [Host.Detach], and gets the error through a file. If that file cannot be
		// written, the parent times out and tells the user to read runner.log.
		refusal, _ := json.Marshal(loop.Word(control.Explain(err), request.Words))
		_ = os.WriteFile(requestFile+refusedSuffix, refusal, 0o600)
		return err
	}
	defer l.Close()
	_ = os.WriteFile(requestFile+startedSuffix, []byte(l.ID), 0o600)
	_ = os.Remove(requestFile)

	// The agent's output is not streamed, because a background process has no screen. The same lines still go to the
	// loop's activity.log.
	request.Draft.Settings.Output.Stream = false
	_, err = p.Drive(ctx, l, request, ui.NewScreen(io.Discard, p.host.Getenv))
	return err
}
