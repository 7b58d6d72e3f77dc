package folder

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"ralph/loop/textfile"
)

// ReadText reads text in any encoding that [textfile.NewReader] knows, and returns valid UTF-8 with Unix line ends. It
// returns an error if the text has more than `limit` bytes.
func ReadText(r io.Reader, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), limit+1))
	if err == nil && int64(len(data)) > limit {
		return "", fmt.Errorf("it is over the limit of %d KiB", limit>>10)
	}
	return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r\n", "\n"), "\uFFFD"), err
}

// Text reads a regular file in the folder, and decodes it as [ReadText] does.
func (f Folder) Text(name string, limit int64) (string, error) {
	info, err := f.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	file, err := f.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := ReadText(file, limit)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", name, err)
	}
	return text, nil
}

// IsBinary reports whether a regular file has a zero byte near its start, which is how git recognises a binary file.
func (f Folder) IsBinary(name string) bool {
	if info, err := f.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := f.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, 8000))
	return bytes.Contains(start, []byte{0})
}
