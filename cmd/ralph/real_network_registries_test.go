//go:build real && linux

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// serveRegistries has the packages "first" and "second" in a registry of each kind, and one git repository.
// Each host takes whatever is uploaded to it.
func serveRegistries(t *testing.T, w *world) {
	files := map[string]string{}
	for _, name := range []string{"first", "second"} {
		manifest := fmt.Sprintf(`"name": %q, "version": "1.0.0"`, name)
		files["npm.test/"+name] = fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": `+
			`{%s, "dist": {"tarball": "https://npm.test/%[1]s.tgz"}}}}`, name, manifest)
		files["npm.test/"+name+".tgz"] = tarOf("package/package.json", "{"+manifest+"}")

		wheel, info := name+"-1.0-py3-none-any.whl", name+"-1.0.dist-info/"
		files["pip.test/simple/"+name+"/"] = fmt.Sprintf(`<!DOCTYPE html><a href="/%s">%[1]s</a>`, wheel)
		files["pip.test/"+wheel] = zipOf(name+".py", "", info+"RECORD", "",
			info+"METADATA", "Metadata-Version: 2.1\nName: "+name+"\nVersion: 1.0\n",
			info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")

		module := "modules.test/" + name
		files["go.test/"+module+"/@v/v1.0.0.info"] = `{"Version": "v1.0.0"}`
		files["go.test/"+module+"/@v/v1.0.0.mod"] = "module " + module + "\n"
		files["go.test/"+module+"/@v/v1.0.0.zip"] = zipOf(module+"@v1.0.0/go.mod", "module "+module+"\n")
	}
	control := "Package: second\nVersion: 1.0\nArchitecture: all\nMaintainer: Nobody <a@b.test>\nDescription: nothing\n"
	deb := arOf("debian-binary", "2.0\n", "control.tar.gz", tarOf("./control", control), "data.tar.gz",
		tarOf("./second", "x"))
	files["apt.test/second.deb"] = deb
	files["apt.test/Packages"] = fmt.Sprintf("%sFilename: second.deb\nSize: %d\nSHA256: %x\n", control, len(deb),
		sha256.Sum256([]byte(deb)))
	files["maven.test/test/second/1/second-1.pom"] = "<project><modelVersion>4.0.0</modelVersion>" +
		"<groupId>test</groupId><artifactId>second</artifactId><version>1</version><packaging>pom</packaging></project>"
	for _, host := range []string{"npm", "pip", "go", "apt", "maven"} {
		w.HandleFunc(host+".test/", func(reply http.ResponseWriter, r *http.Request) {
			if content, ok := files[r.Host+r.URL.Path]; ok {
				_, _ = io.WriteString(reply, content)
			} else if r.Method == http.MethodGet {
				http.NotFound(reply, r)
			}
		})
	}

	root := t.TempDir()
	script := `git init -q; git config http.receivepack true
		git -c user.name=A -c user.email=a@b.test commit -q --allow-empty -m first`
	create := exec.Command("sh", "-ec", script)
	create.Dir = root
	git, err := exec.LookPath("git")
	if out, created := create.CombinedOutput(); err != nil || created != nil {
		t.Fatalf("%v %v %s", err, created, out)
	}
	w.Handle("git.test/", &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
}

func tarOf(name, content string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
	_, _ = io.WriteString(archive, content)
	_ = archive.Close()
	_ = zipped.Close()
	return packed.String()
}

// zipOf and arOf take names and contents in turn.
func zipOf(files ...string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for pair := range slices.Chunk(files, 2) {
		file, _ := archive.Create(pair[0])
		_, _ = io.WriteString(file, pair[1])
	}
	_ = archive.Close()
	return packed.String()
}

func arOf(files ...string) string {
	packed := "!<arch>\n"
	for pair := range slices.Chunk(files, 2) {
		packed += fmt.Sprintf("%-16s%-12d%-6d%-6d%-8d%-10d`\n", pair[0], 0, 0, 0, 644, len(pair[1]))
		packed += pair[1] + strings.Repeat("\n", len(pair[1])%2)
	}
	return packed
}
