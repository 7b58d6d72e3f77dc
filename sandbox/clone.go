package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

// clone moves git objects between the project and a loop's private clone. They
// travel as packs, not as bundle files: git checks the objects of a bundle only since 2.46.
type clone struct {
	*session
	host              *repo.Repo
	id, containerName string
	// known holds objects that both sides have, with all that they lead to.
	known []string
	// tip and work are what the branch and the ref of uncommitted work were last set to.
	tip  string
	work loop.Checkpoint
	// holdsMore says that the run has ended with work in the clone that the journal does not know.
	holdsMore bool
}

func (c *clone) workspace() string { return c.instance.Config.Workspace }

// The starts of the names of the refs that cross: work that was set aside, and parallel tasks' branches.
func (c *clone) asideRefs() string { return "refs/ralph/" + c.id + "/" }
func (c *clone) taskRefs() string  { return "refs/heads/ralph/" + c.id + "-" }

// The refs that the host keeps for itself, where no task's name can collide with them.
func (c *clone) tipRef() string  { return "refs/ralph/sandbox/" + c.id + "/tip" }
func (c *clone) workRef() string { return "refs/ralph/sandbox/" + c.id + "/uncommitted" }

// objects names the commits and trees that a loop in state s may need again.
func objects(s loop.State) []string {
	var ids []string
	for _, point := range s.Checkpoints() {
		ids = append(ids, point.Head, point.Tree, point.Index)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

func isObjectID(id string) bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == ""
}

// git runs git in the project. No hook sees what a sandbox sent.
func (s *Sandbox) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	exit, err := proc.Run(ctx, proc.Command{
		Argv: append([]string{"git", "-c", "core.hooksPath=" + os.DevNull}, args...),
		Dir:  s.options.Project, Owner: s.name, Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err == nil && exit.Code != 0 {
		err = &repo.Error{Command: "git " + args[0], Code: exit.Code, Output: stderr.String()}
	}
	return err
}

// ask is git for a short answer.
func (s *Sandbox) ask(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := s.git(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// pipe runs produce into consume. The error of the one that fails first comes first.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	failures := make(chan error, 2)
	go func() {
		err := produce(w)
		if errors.Is(err, io.ErrClosedPipe) {
			err = nil // consume says whether it had enough
		}
		failures <- err
		_ = w.CloseWithError(err)
	}()
	failures <- consume(r)
	_ = r.Close()
	return cmp.Or(<-failures, <-failures)
}
