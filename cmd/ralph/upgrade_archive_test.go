//go:build unix

package main

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// These stand for paths in the archives that testdata/upgrade/record.sh makes.
const (
	workPlaceholder    = "@WORK@"
	projectPlaceholder = "@PROJECT@"
)

// unpack lays out a recorded project and its state, as if the release had run at this desk. It returns the loop's id.
func (d desk) unpack(archive string) (id string) {
	d.Helper()
	file, err := os.Open(archive)
	d.must(err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	d.must(err)

	// The release named a project's state folder after the project's path.
	sum := sha256.Sum256([]byte(d.path("p")))
	folder := fmt.Sprintf("p-%x", sum[:6])
	paths := strings.NewReplacer(workPlaceholder, d.work, projectPlaceholder, folder)

	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		d.must(err)
		content, err := io.ReadAll(entries)
		d.must(err)
		d.unpackEntry(d.path(paths.Replace(header.Name)), header, paths.Replace(string(content)))
	}
	current, err := os.ReadFile(d.path("state/projects/" + folder + "/current"))
	d.must(err)
	return strings.TrimSpace(string(current))
}

func (d desk) unpackEntry(path string, header *tar.Header, content string) {
	d.Helper()
	mode := header.FileInfo().Mode()
	if mode.IsDir() {
		d.must(os.MkdirAll(path, mode.Perm()))
		return
	}
	if filepath.Base(path) == "snapshot.json" {
		content = d.moveOffset(content)
	}
	d.must(os.WriteFile(path, []byte(content), mode.Perm()))
	d.must(os.Chtimes(path, header.ModTime, header.ModTime))
}

// moveOffset keeps a snapshot valid, now that the project's path has made its journal longer.
func (d desk) moveOffset(snapshot string) string {
	d.Helper()
	growth := int64(len(d.work) - len(workPlaceholder))
	moved, err := sjson.Set(snapshot, "offset", gjson.Get(snapshot, "offset").Int()+growth)
	d.must(err)
	return moved
}
