package watch

import (
	"bytes"
	"io"
	"os"
	"strings"
)

// maxRead is the most bytes that are read from a log at once. If the log has grown by more, the older lines are
// skipped, since they would scroll away unseen.
const maxRead = 512 << 10

// Tail reads the new lines of a log file as the file grows. The file may be deleted or replaced at any time.
type Tail struct {
	file   os.FileInfo
	offset int64
}

// Read returns the complete lines that have been added to the file since the last call. If the file has grown by more
// than maxRead bytes, it returns only the newest lines.
func (t *Tail) Read(file *os.File) []string {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	if !os.SameFile(info, t.file) || info.Size() < t.offset {
		t.offset = 0
	}

	start := max(t.offset, info.Size()-maxRead)
	data, _ := io.ReadAll(io.NewSectionReader(file, start, info.Size()-start))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	skipped := start > t.offset
	t.file = info
	t.offset = start + int64(len(data))
	if skipped {
		// The first line is dropped, because after skipping ahead the read may have begun in the middle of a line.
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}

	var lines []string
	for line := range strings.Lines(string(data)) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}
