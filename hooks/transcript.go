package hooks

import (
	"fmt"
	"io"
	"os"
)

// maxTail is how many bytes at the end of a CLI's transcript are searched for the agent's last message.
const maxTail = 4 << 20

// readTail returns the end of a transcript. The first line of the result may be incomplete.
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
