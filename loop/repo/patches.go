package repo

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strings"
)

// Patches shows the difference between two trees as text. Each method has a parameter `except`, which lists the files
// and folders to leave out.
type Patches struct{ repo *Repo }

// Patches gives access to diffs as text.
func (r *Repo) Patches() Patches { return Patches{r} }

// FilePatch is the diff of one file.
type FilePatch struct {
	// Name is the file's path, as git shows it.
	Name string
	Text string
	// Cut says that Text is only the start of the diff.
	Cut bool
}

// Text returns the diffstat and the diff between two trees.
func (p Patches) Text(ctx context.Context, from, to string, except []string) (string, error) {
	return p.repo.git(ctx, p.diffArgs(from, to, except, "--stat=200", "--patch", "--find-renames")...)
}

// Each calls `visit` with the diff of each file that differs between two trees. A diff that is longer than `limit`
// bytes is cut short.
func (p Patches) Each(ctx context.Context, from, to string, except []string, limit int, visit func(FilePatch)) error {
	var text bytes.Buffer
	var patch FilePatch
	flush := func() {
		if text.Len() > 0 {
			patch.Text = text.String()
			visit(patch)
		}
		text.Reset()
	}
	args := p.diffArgs(from, to, except, "--patch", "--find-renames")
	err := p.eachPiece(ctx, args, func(piece []byte, startsLine bool) {
		if startsLine && bytes.HasPrefix(piece, []byte("diff --git ")) {
			flush()
			patch = FilePatch{Name: nameInHeader(strings.TrimSpace(string(piece)))}
		}
		patch.Cut = patch.Cut || text.Len()+len(piece) > limit
		if !patch.Cut {
			text.Write(piece)
		}
	})
	flush()
	return err
}

// nameInHeader returns NEW from a line "diff --git a/OLD b/NEW". Git puts unusual names in quotes.
func nameInHeader(header string) string {
	if _, name, ok := strings.Cut(header, " b/"); ok {
		return name
	}
	return strings.TrimSuffix(header[strings.LastIndex(header, "b/")+2:], `"`)
}

// Sum returns a hash of the lines that were added and removed between two trees.
// The hash does not depend on where in their files the lines are.
func (p Patches) Sum(ctx context.Context, from, to string, except []string) (string, error) {
	sum := sha256.New()
	isPosition := false
	args := p.diffArgs(from, to, except, "--patch", "--unified=0", "--binary", "--no-renames")
	err := p.eachPiece(ctx, args, func(piece []byte, startsLine bool) {
		if startsLine {
			isPosition = bytes.HasPrefix(piece, []byte("@@ ")) || bytes.HasPrefix(piece, []byte("index "))
		}
		if !isPosition {
			sum.Write(piece)
		}
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (p Patches) diffArgs(from, to string, except []string, options ...string) []string {
	args := append([]string{"diff-tree", "-r"}, options...)
	args = append(args, p.repo.orEmptyTree(from), p.repo.orEmptyTree(to), "--")
	for _, name := range except {
		args = append(args, ":(exclude,literal)"+name)
	}
	return args
}

// eachPiece runs git with the given arguments, and calls the function `visit` with each line of the output. A long line
// comes in several pieces.
func (p Patches) eachPiece(ctx context.Context, args []string, visit func(piece []byte, startsLine bool)) error {
	output, input := io.Pipe()
	go func() {
		_, err := p.repo.runOnce(ctx, call{args: args, stdout: input})
		_ = input.CloseWithError(err)
	}()
	lines := bufio.NewReaderSize(output, 64<<10)
	startsLine := true
	for {
		piece, err := lines.ReadSlice('\n')
		if len(piece) > 0 {
			visit(piece, startsLine)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
		startsLine = err == nil
	}
}
