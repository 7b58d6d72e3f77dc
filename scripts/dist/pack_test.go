package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// pack returns the packages for a system. Nothing is compiled: each binary is a file that holds its system's name.
func pack(t *testing.T, system string) []file {
	t.Helper()
	r := release{
		version: "v1.2.3", date: time.Unix(1e9, 0), scratch: t.TempDir(),
		completions: []file{{name: "share/_ralph", data: []byte("zsh")}},
	}
	for _, built := range []string{"linux", system} {
		if err := os.WriteFile(filepath.Join(r.scratch, built+"-arm64"), []byte(built), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	packages, err := r.packages(system, "arm64")
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

// list returns "MODE NAME CONTENT" for each entry of a tarball.
func list(t *testing.T, tarball []byte) (entries []string) {
	t.Helper()
	plain, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		t.Fatal(err)
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		} else if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(archive)
		entries = append(entries, strings.TrimSpace(fmt.Sprintf("%o %s %s", header.Mode, header.Name, data)))
	}
}

func TestMacArchiveCarriesTheLinuxBinary(t *testing.T) {
	entries := list(t, pack(t, "darwin")[0].data)
	for _, want := range []string{
		"755 ralph_1.2.3_darwin_arm64/bin/ralph darwin",
		"755 ralph_1.2.3_darwin_arm64/libexec/ralph/ralph-linux-arm64 linux",
	} {
		if !slices.Contains(entries, want) {
			t.Errorf("%q is not among %q", want, entries)
		}
	}
}

func TestWindowsGetsNoPackage(t *testing.T) {
	packages, err := release{scratch: t.TempDir()}.packages("windows", "amd64")
	if len(packages) > 0 || err == nil || !strings.Contains(err.Error(), "WSL") {
		t.Errorf("got %d packages and the error %v, want none and an error that names WSL", len(packages), err)
	}
}

func TestDebianPackage(t *testing.T) {
	deb := pack(t, "linux")[1]
	members := map[string][]byte{}
	for rest := bytes.TrimPrefix(deb.data, []byte("!<arch>\n")); len(rest) > 0; {
		header := strings.Fields(string(rest[:60]))
		size, err := strconv.Atoi(header[5])
		if err != nil {
			t.Fatal(err)
		}
		members[header[0]] = rest[60 : 60+size]
		rest = rest[60+size+size%2:]
	}
	want := []string{
		"755 ./", "755 ./usr/", "755 ./usr/bin/", "755 ./usr/bin/ralph linux",
		"755 ./usr/share/", "644 ./usr/share/_ralph zsh",
	}
	if got := list(t, members["data.tar.gz"]); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	control := list(t, members["control.tar.gz"])[1]
	if deb.name != "ralph_1.2.3_arm64.deb" || !strings.Contains(control, "Version: 1.2.3\nArchitecture: arm64\n") {
		t.Errorf("%s has %s", deb.name, control)
	}
}

func TestDebianVersion(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3": "1.2.3", "v1.2.3-rc.1": "1.2.3~rc.1", "v1.2.3-4-gabc123": "1.2.3+4+gabc123",
		"v1.2.3-dirty": "1.2.3+dirty", "1234567-dirty": "0~1234567+dirty",
	} {
		if got := debVersion(version); got != want {
			t.Errorf("debVersion(%q) = %q, want %q", version, got, want)
		}
	}
}
