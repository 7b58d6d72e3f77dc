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

// FilePatch is the diff of one file.
type FilePatch struct {
	// Name is the file's path, as git shows it.
	Name string
	Text string
	// Cut says that Text is only the start of the diff.
	Cut bool
}

const patchStart = "diff --git "

// EachPatch calls visit with the diff of each file that differs between two trees, other than those in except.
// It holds at most limit bytes at a time.
func (r *Repo) EachPatch(ctx context.Context, from, to string, except []string, limit int, visit func(FilePatch)) error {
	var text bytes.Buffer
	var patch FilePatch
	flush := func() {
		if text.Len() > 0 {
			patch.Text = text.String()
			visit(patch)
		}
		text.Reset()
	}
	args := diffArgs(r.tree(from), r.tree(to), except, "--patch", "--find-renames")
	err := r.eachPiece(ctx, args, func(piece []byte, startsLine bool) {
		if startsLine && bytes.HasPrefix(piece, []byte(patchStart)) {
			flush()
			header := strings.TrimSpace(string(piece))
			patch = FilePatch{Name: strings.TrimSuffix(header[strings.LastIndex(header, "b/")+2:], `"`)}
			if _, name, ok := strings.Cut(header, " b/"); ok {
				patch.Name = name
			}
		}
		patch.Cut = patch.Cut || text.Len()+len(piece) > limit
		if !patch.Cut {
			text.Write(piece)
		}
	})
	flush()
	return err
}

// ChangeSum is equal for two pairs of trees between which the same lines were added and removed, wherever they stand
// in their files. It leaves out the files in except.
func (r *Repo) ChangeSum(ctx context.Context, from, to string, except []string) (string, error) {
	sum := sha256.New()
	isPosition := false
	args := diffArgs(r.tree(from), r.tree(to), except, "--patch", "--unified=0", "--binary", "--no-renames")
	err := r.eachPiece(ctx, args, func(piece []byte, startsLine bool) {
		if startsLine {
			isPosition = bytes.HasPrefix(piece, []byte("@@ ")) || bytes.HasPrefix(piece, []byte("index "))
		}
		if !isPosition {
			sum.Write(piece)
		}
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

func diffArgs(from, to string, except []string, options ...string) []string {
	args := append(append([]string{"diff-tree", "-r"}, options...), from, to, "--")
	for _, path := range except {
		args = append(args, ":(exclude,literal)"+path)
	}
	return args
}

// eachPiece runs git, and calls visit with each line of its output. A long line comes in several pieces.
func (r *Repo) eachPiece(ctx context.Context, args []string, visit func(piece []byte, startsLine bool)) error {
	output, input := io.Pipe()
	go func() {
		_, err := r.runOnce(ctx, call{args: args, stdout: input})
		_ = input.CloseWithError(err)
	}()
	lines := bufio.NewReaderSize(output, 64<<10)
	for startsLine := true; ; {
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
