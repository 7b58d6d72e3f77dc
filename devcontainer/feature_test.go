package devcontainer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func featureArchive(t testing.TB, manifest, script string) []byte {
	t.Helper()
	var archive bytes.Buffer
	must(t, (&Build{files: []file{
		{Name: ".", Mode: fs.ModeDir}, plainFile("./"+featureManifest, []byte(manifest)),
		plainFile("./"+featureScript, []byte(script)),
	}}).WriteContext(&archive))
	return archive.Bytes()
}

// startRegistry returns the host of a registry in this process.
func startRegistry(t *testing.T) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// publish returns the manifest's digest.
func publish(t *testing.T, reference string, archive []byte, layerType types.MediaType) string {
	t.Helper()
	image, err := mutate.AppendLayers(mutate.MediaType(empty.Image, types.OCIManifestSchema1),
		static.NewLayer(archive, layerType))
	must(t, err)
	image = mutate.ConfigMediaType(image, "application/vnd.devcontainers")
	tag, err := name.ParseReference(reference)
	must(t, err)
	must(t, remote.Write(tag, image))
	digest, err := image.Digest()
	must(t, err)
	return digest.String()
}

// installed returns each Feature's script and options, in install order.
func installed(t *testing.T, c *Container) (all []string) {
	t.Helper()
	files := contextOf(t, c.Layer)
	for i := 0; ; i++ {
		script, ok := files[fmt.Sprintf("feature-%d/files/install.sh", i)]
		if !ok {
			return all
		}
		all = append(all, strings.Join(append([]string{script},
			strings.Fields(files[fmt.Sprintf("feature-%d/options", i)])...), " "))
	}
}

func TestFeatureOrder(t *testing.T) {
	const abc = `"features": {"./c": {}, "./b": {}, "./a": {}}`
	for _, test := range []struct{ config, a, b, want string }{
		{abc, `{}`, `{}`, "a, b, c"},
		{abc, `{"installsAfter": ["./b", "./d", "not a name"]}`, `{}`, "b, c, a"},
		{`"features": {"./a": {}}`, `{"dependsOn": {"./b": {}}}`, `{"dependsOn": {"./d": {}}}`, "d, b, a"},
		{abc + `, "overrideFeatureInstallOrder": ["./c", "./b"]`, `{}`, `{}`, "c, b, a"},
		{abc + `, "overrideFeatureInstallOrder": ["./a"]`, `{"dependsOn": {"./c": {}}}`, `{"installsAfter": ["./c"]}`,
			"c, a, b"},
		{`"features": {"./a": {}, "./b": "2"}`, `{"dependsOn": {"./b": {}}}`,
			`{"options": {"version": {"default": 1}}}`, "b VERSION='1', b VERSION='2', a"},
		{`"features": {"./a": {}, "./b": "1"}`, `{"dependsOn": {"./b": {}}}`,
			`{"options": {"version": {"default": 1}}}`, "b VERSION='1', a"},
		{abc, `{"dependsOn": {"./b": {}}}`, `{"dependsOn": {"./a": {}}}`, ""},
		{abc, `{"installsAfter": ["./b"]}`, `{"installsAfter": ["./a"]}`, ""},
	} {
		files := tree{configPath: `{"image": "x",` + test.config + `}`}
		for id, manifest := range map[string]string{"a": test.a, "b": test.b, "c": "{}", "d": "{}"} {
			files[".devcontainer/"+id+"/"+featureManifest], files[".devcontainer/"+id+"/install.sh"] = manifest, id
		}
		c, err := load(t, project(t, files)).Resolve(t.Context(), Image{})
		if test.want == "" {
			wantError(t, err, "./a, ./b wait for one another")
			continue
		}
		must(t, err)
		equal(t, test.config+test.a, strings.Join(installed(t, c), ", "), test.want)
	}
}

func TestFeatureScriptGetsItsOptionsAsText(t *testing.T) {
	const awkward = "it's $HOME `id` \"q\"\n\\"
	c := resolve(t, project(t, tree{
		configPath: fmt.Sprintf(`{"image": "x", "remoteUser": "root", "features": {"./f": {"my-opt": %q}}}`, awkward),
		".devcontainer/f/" + featureManifest: `{"options": {"9lives": {"default": true}, "my-opt": {"default": "d"}},
			"containerEnv": {"PATH": "${ROOT}/bin:${PATH}", "ROOT": "/a\"b\\"}}`,
		".devcontainer/f/install.sh": "#!/bin/sh\r\nprintf '%s|' \"$MY_OPT\" \"$_LIVES\" \"$_REMOTE_USER\" \"$(cat " +
			"lib/data)\"\r\n",
		".devcontainer/f/lib/data": "data",
	}), Image{Ref: "x"})
	files, dir := contextOf(t, c.Layer), t.TempDir()
	if want := `ENV ROOT="/a\"b\\"` + "\n" + `ENV PATH="${ROOT}/bin:${PATH}"` +
		"\nCOPY feature-0"; !strings.Contains(files["Dockerfile"], want) {
		t.Errorf("the Dockerfile lacks %s:\n%s", want, files["Dockerfile"])
	}
	files.write(t, dir)
	must(t, os.Chmod(filepath.Join(dir, "feature-0/files/install.sh"), 0o755))
	out, err := exec.CommandContext(t.Context(), "/bin/sh", filepath.Join(dir, "feature.sh"),
		filepath.Join(dir, "feature-0"), "f", "root", "root").Output()
	must(t, err)
	equal(t, "output", string(out), "Installing the Feature f\n"+awkward+"|true|root|data|")
}

func TestFeaturesFromARegistry(t *testing.T) {
	host := startRegistry(t)
	old := publish(t, host+"/set/app:1", featureArchive(t, "{}", "old app"), featureLayerType)
	publish(t, host+"/set/app:1",
		featureArchive(t, `{"dependsOn": {"`+host+`/set/base": {"x": "${localEnv:TOKEN}"}},
			"installsAfter": ["`+host+`/set/former"]}`, "app"), featureLayerType)
	publish(t, host+"/set/base:latest", featureArchive(t, "{}", "base"), featureLayerType)
	publish(t, host+"/set/renamed:2", featureArchive(t,
		`{"legacyIds": ["former"], "installsAfter": ["`+host+`/set/base"]}`, "renamed"), featureLayerType)
	publish(t, host+"/set/image:1", featureArchive(t, "{}", ""), types.OCILayer)
	publish(t, host+"/set/local:1", featureArchive(t, `{"dependsOn": {"../..": {}}}`, ""), featureLayerType)
	publish(t, host+"/set/near:1", featureArchive(t, `{"dependsOn": {"`+startRegistry(t)+`/a/b": {}}}`, ""),
		featureLayerType)
	using := func(features string) Options {
		return project(t, tree{configPath: `{"image": "x", "features": {` + strings.ReplaceAll(features, "HOST", host) +
			`}}`})
	}

	equal(t, "installed", installed(t, resolve(t, using(`"HOST/set/App:1": {}, "HOST/set/renamed:2": true`), Image{})),
		[]string{"base X='${localEnv:TOKEN}'", "renamed", "app"})
	equal(t, "by digest", installed(t, resolve(t, using(`"HOST/set/app@`+old+`": {}`), Image{})), []string{"old app"})
	locked := using(`"HOST/set/app:1": {}`)
	tree{".devcontainer/devcontainer-lock.json": `{"features": {"` + host + `/set/app:1": {"integrity": "` + old +
		`"}}}`}.write(t, locked.Project)
	equal(t, "locked", installed(t, resolve(t, locked, Image{})), []string{"old app"})

	for feature, want := range map[string]string{
		"app:9": "line 1: features: " + host + "/set/app:9: fetch it", "image:1": "it is not a Feature",
		"local:1": "but it is local", "near:1": "but it is local",
	} {
		_, err := load(t, using(`"HOST/set/`+feature+`": {}`)).Resolve(t.Context(), Image{})
		wantError(t, err, want)
	}
}

func TestFeatureFromAURL(t *testing.T) {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	_, err := zipper.Write(featureArchive(t, "{}", "zipped"))
	must(t, err)
	must(t, zipper.Close())
	mux := http.NewServeMux()
	mux.HandleFunc("/f.tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) })
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	mux.Handle("/plain.tgz", http.RedirectHandler("http://"+server.Listener.Addr().String(), http.StatusFound))

	fetch := func(path, integrity string) (*Container, error) {
		definition := load(t, project(t, tree{
			configPath: `{"image": "x", "features": {"` + server.URL + path + `": {}}}`,
			".devcontainer/devcontainer-lock.json": `{"features": {"` + server.URL + path + `": {"integrity": "` +
				integrity + `"}}}`,
		}))
		definition.downloader.transport = server.Client().Transport
		return definition.Resolve(t.Context(), Image{})
	}
	c, err := fetch("/f.tgz", fmt.Sprintf("sha256:%x", sha256.Sum256(archive.Bytes())))
	must(t, err)
	equal(t, "installed", installed(t, c), []string{"zipped"})
	_, err = fetch("/f.tgz", "sha256:00")
	wantError(t, err, "differs from what the lockfile records")
	_, err = fetch("/missing.tgz", "")
	wantError(t, err, "404")
	_, err = fetch("/plain.tgz", "")
	wantError(t, err, "away from https")
}

// toServer sends every request to a test's own server.
type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Host = s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(request)
}

func TestFeaturesOfARelease(t *testing.T) {
	var collection bytes.Buffer
	must(t, (&Build{files: []file{plainFile(featureScript, []byte("all")), plainFile(collectionManifest,
		[]byte(`{"features": [{"id": "other"}, {"id": "my-tool",
			"options": {"a": {"default": 1}}},]}`))}}).WriteContext(&collection))
	server := httptest.NewTLSServer(http.FileServerFS(fstest.MapFS{
		"owner/old/releases/latest/download/" + collectionArchive: {Data: collection.Bytes()},
		"owner/new/releases/download/v1/tool.tgz":                 {Data: featureArchive(t, "{}", "own")},
	}))
	defer server.Close()
	definition := load(t, project(t, tree{
		configPath: `{"image": "x", "features": {"owner/old/my-tool": {"b": ["x", 2]}, "owner/new/tool@v1": {}}}`,
	}))
	definition.downloader.transport = toServer{server}
	c, err := definition.Resolve(t.Context(), Image{})
	must(t, err)
	equal(t, "installed", installed(t, c),
		[]string{"own", "all _BUILD_ARG_MY_TOOL='true' _BUILD_ARG_MY_TOOL_A='1' _BUILD_ARG_MY_TOOL_B='x,2'"})
	files := contextOf(t, c.Layer)
	equal(t, "the script's own file", files["feature-1/files/"+collectionOptions], files["feature-1/options"])
}

func TestOldNamesOfFeatures(t *testing.T) {
	definition := load(t, project(t, tree{configPath: `{"image": "x", "features": {"golang": "1.2", "maven": true,
		"jupyterlab": {},
		"ghcr.io/devcontainers/features/java:1": "17", "ghcr.io/devcontainers/features/node:": {}}}`}))
	got := map[string]featureOptions{}
	for text, options := range definition.config.Features {
		ref, err := definition.parseFeatureRef(text)
		must(t, err)
		got[strings.TrimPrefix(ref.oci.Name(), officialFeatures)] = options
	}
	equal(t, "Features", got, map[string]featureOptions{
		"go:1": {"version": "1.2"}, "java:1": {"version": "17", "installMaven": "true"},
		"python:1": {"installJupyterlab": "true"}, "node:latest": {},
	})
}

func TestMissingCredentialHelperStopsNoPublicFeature(t *testing.T) {
	reference := startRegistry(t) + "/a/b:1"
	publish(t, reference, featureArchive(t, "{}", "public"), featureLayerType)
	options := project(t, tree{configPath: `{"image": "x", "features": {"` + reference + `": {}}}`,
		"config.json": `{"credsStore": "absent"}`})
	t.Setenv("DOCKER_CONFIG", options.Project)
	equal(t, "installed", installed(t, resolve(t, options, Image{})), []string{"public"})
}

func TestUnpackRefuses(t *testing.T) {
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	for want, headers := range map[string][]tar.Header{
		`"../x" lies outside`:  {{Name: "../x"}},
		`"/x" lies outside`:    {{Name: "/x"}},
		`"a" leads outside`:    {link("a", "/x")},
		`"a/b" leads outside`:  {link("a/b", "../../x")},
		`lies under "a"`:       {link("a", "."), link("a/b", "..")},
		`"./a" appears twice`:  {link("a", "b"), {Name: "./a"}},
		`"hard" is not a file`: {{Typeflag: tar.TypeLink, Name: "hard", Linkname: "../x"}},
		`"pipe" is not a file`: {{Typeflag: tar.TypeFifo, Name: "pipe"}},
		"more than 64MiB":      {{Name: "big", Size: maxFeature + 1}},
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, header := range headers {
			must(t, writer.WriteHeader(&header))
		}
		_, err := unpack(&archive)
		wantError(t, err, want)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(featureArchive(f, "{}", "true"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		files, err := unpack(bytes.NewReader(archive))
		for _, entry := range files {
			if err == nil && !filepath.IsLocal(entry.Name) {
				t.Errorf("accepted %q", entry.Name)
			}
		}
	})
}
