package hooks

import (
	"fmt"
	"io"
	"os"
)

// maxTail is how much of a transcript's end is searched for the last message.
const maxTail = 4 << 20

// readTail returns the end of a transcript. Its first line may be a fragment.
func readTail(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the transcript %s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, max(info.Size()-maxTail, 0), maxTail))
}
