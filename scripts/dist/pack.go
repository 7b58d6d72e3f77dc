package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// packages returns the files to publish for one platform: an archive and, for Linux, a Debian package.
func (r release) packages(system, arch string) ([]file, error) {
	if system == "windows" {
		return nil, errors.New("ralph cannot stop an agent's child processes on Windows; use a Linux package in WSL")
	}
	name := fmt.Sprintf("ralph_%s_%s_%s", strings.TrimPrefix(r.version, "v"), system, arch)
	binary, err := r.binary("bin/ralph", system, arch)
	if err != nil {
		return nil, err
	}
	files := slices.Concat([]file{binary}, r.docs, r.completions)
	if system != "linux" {
		// A package for another system also gets the Linux binary, because the sandbox runs the same version of ralph
		// inside a Linux container.
		guest, err := r.binary("libexec/ralph/ralph-linux-"+arch, "linux", arch)
		if err != nil {
			return nil, err
		}
		files = append(files, guest)
	}

	data, err := r.tarball(name+"/", files)
	packages := []file{{name: name + ".tar.gz", data: data}}
	if err != nil || system != "linux" {
		return packages, err
	}
	deb, err := r.deb(arch, files)
	return append(packages, deb), err
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// tarball returns a gzipped tar archive of the files, with `prefix` put before each name. Each folder gets an entry of
// its own before its files, because dpkg needs that.
func (r release) tarball(prefix string, files []file) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	var errs []error
	add := func(kind byte, name string, f file) {
		headerErr := archive.WriteHeader(&tar.Header{
			Typeflag: kind, Name: name, Size: int64(len(f.data)), Mode: int64(f.mode()),
			ModTime: r.date, Uname: "root", Gname: "root", Format: tar.FormatGNU,
		})
		_, dataErr := archive.Write(f.data)
		errs = append(errs, headerErr, dataErr)
	}

	made := map[string]bool{}
	for _, f := range files {
		name := prefix + f.name
		for i, char := range name {
			if char == '/' && !made[name[:i]] {
				made[name[:i]] = true
				add(tar.TypeDir, name[:i+1], file{executable: true})
			}
		}
		add(tar.TypeReg, name, f)
	}

	archiveErr := archive.Close()
	compressErr := compressed.Close()
	errs = append(errs, archiveErr, compressErr)
	return packed.Bytes(), errors.Join(errs...)
}

const debControl = `Package: ralph
Version: %s
Architecture: %s
Maintainer: The ralph authors
Installed-Size: %d
Depends: git
Section: devel
Priority: optional
Description: run a coding agent in a loop until the work is really done
 ralph treats what the agent says as a claim, and checks it with the
 project's own build and tests before it commits.
`

// deb returns a Debian package that installs files under /usr.
func (r release) deb(arch string, files []file) (file, error) {
	kibibytes := 0
	for _, f := range files {
		kibibytes += len(f.data)/1024 + 1
	}
	version := debVersion(r.version)
	description := fmt.Appendf(nil, debControl, version, arch, kibibytes)
	control, err := r.tarball("./", []file{{name: "control", data: description}})
	if err != nil {
		return file{}, err
	}
	data, err := r.tarball("./usr/", files)
	if err != nil {
		return file{}, err
	}
	ar := r.arArchive([]file{
		{name: "debian-binary", data: []byte("2.0\n")},
		{name: "control.tar.gz", data: control},
		{name: "data.tar.gz", data: data},
	})
	return file{name: fmt.Sprintf("ralph_%s_%s.deb", version, arch), data: ar}, nil
}

// arArchive packs files in the format of the ar program, which is the outer layer of a Debian package.
func (r release) arArchive(files []file) []byte {
	const owner, group, mode = 0, 0, 0o100644
	ar := []byte("!<arch>\n")
	for _, f := range files {
		ar = fmt.Appendf(ar, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", f.name, r.date.Unix(), owner, group, mode, len(f.data))
		ar = append(ar, f.data...)
		if len(f.data)%2 == 1 {
			ar = append(ar, '\n') // Each entry of an ar archive must begin at an even offset.
		}
	}
	return ar
}

// debVersion turns the output of git describe into a version that dpkg sorts correctly: a pre-release comes before
// its release, and later commits come after the release.
func debVersion(version string) string {
	described := regexp.MustCompile(`^v?(\d+(?:\.\d+)+)(-[a-zA-Z][\w.]*)??(-\d+-g\w+)?(-dirty)?$`)
	parts := described.FindStringSubmatch(version)
	if parts == nil {
		return "0~" + strings.ReplaceAll(version, "-", "+")
	}
	preRelease := strings.Replace(parts[2], "-", "~", 1)
	laterChanges := strings.ReplaceAll(parts[3]+parts[4], "-", "+")
	return parts[1] + preRelease + laterChanges
}
