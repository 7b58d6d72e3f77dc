package devcontainer

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// These are the files of a collection, which is an old way to publish Features in a release on GitHub. A collection is
// one archive that holds several Features, with one manifest and one script for all of them.
const (
	collectionArchive  = "devcontainer-features.tgz"
	collectionManifest = "devcontainer-features.json"
	// collectionOptions is a file of variables for the install script that a collection of Features shares. It says
	// which Feature to install, and with which options.
	collectionOptions = "devcontainer-features.env"
)

// release is a Feature that is published in a release on GitHub. The field `folder` is the URL below which the
// release's files are.
type release struct{ folder, id string }

// parseRelease reads OWNER/REPOSITORY/ID[@TAG].
func parseRelease(text string) (ref featureRef, ok bool) {
	match := regexp.MustCompile(`^([\w-]+/\w[\w.-]*)/([\w-]+)(?:@(\w[\w.-]*))?$`).FindStringSubmatch(text)
	if match == nil || strings.HasPrefix(text, "localhost/") {
		return featureRef{}, false
	}
	repository, id, folder := match[1], match[2], "latest/download/"
	if tag := match[3]; tag != "" && tag != "latest" {
		folder = "download/" + tag + "/"
	}
	return featureRef{
		text: text, id: repository + "/" + id, host: "github.com",
		release: &release{"https://github.com/" + repository + "/releases/" + folder, id},
	}, true
}

// downloadRelease fetches a Feature from a release on GitHub. It tries the Feature's own archive first. If that fails,
// it fetches the archive that holds the release's whole collection of Features.
func (d downloader) downloadRelease(ctx context.Context, ref featureRef, digest string) ([]byte, error) {
	archive, err := d.downloadURL(ctx, featureRef{text: ref.release.folder + ref.release.id + ".tgz"}, digest)
	if err != nil {
		return d.downloadURL(ctx, featureRef{text: ref.release.folder + collectionArchive}, digest)
	}
	return archive, nil
}

// manifestIn looks among the files for the manifest of a collection of Features, and returns the entry that describes
// this Feature. It returns nil if there is no such entry, or if r is nil.
func (r *release) manifestIn(files []file) []byte {
	i := slices.IndexFunc(files, func(f file) bool { return f.Name == collectionManifest })
	if r == nil || i < 0 {
		return nil
	}
	doc, err := parseDocument(collectionManifest, files[i].Data)
	if err != nil {
		return nil
	}
	var collection struct {
		Features []json.RawMessage `json:"features" expand:"never"`
	}
	_ = doc.decode(&collection, nil) // The caller reports that there is no such Feature.
	for _, manifest := range collection.Features {
		if gjson.GetBytes(manifest, "id").Str == r.id {
			return manifest
		}
	}
	return nil
}

// collectionEnv returns a Feature's options as variables named _BUILD_ARG_FEATURE_OPTION. The shared install script of
// a collection of Features expects that form.
func (r *release) collectionEnv(options map[string]string) map[string]string {
	prefix := "_BUILD_ARG_" + optionVariable(r.id)
	env := map[string]string{prefix: "true"}
	for name, value := range options {
		env[prefix+"_"+name] = value
	}
	return env
}
