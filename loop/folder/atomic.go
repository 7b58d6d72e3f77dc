package folder

import (
	"cmp"
	"os"
	"path/filepath"
)

// WriteAtomically writes a file whole or not at all. It is for ralph's own state, which several processes may
// write at once. It does not sync the file to disk.
func WriteAtomically(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, writeErr := temp.Write(data)
	closeErr := temp.Close()
	err = cmp.Or(writeErr, closeErr)
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
