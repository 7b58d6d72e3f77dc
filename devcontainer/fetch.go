package devcontainer

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"ralph/loop"
)

// featureRef says where a Feature is: in a folder, at a URL, in a registry or in a release on GitHub.
type featureRef struct {
	// text is the reference as it was written.
	text string
	// id is the reference without a version. For a local Feature, it is the folder.
	id string
	// host is the name of the server from which the Feature is downloaded. It is empty for a local Feature.
	host    string
	oci     name.Reference
	release *release
}

// lockfile is devcontainer-lock.json. ralph obeys one, but does not write it.
type lockfile struct {
	Features map[string]struct {
		Integrity string `json:"integrity"`
	} `json:"features" expand:"never"`
}

func (d *Definition) parseFeatureRef(text string) (featureRef, error) {
	switch {
	case strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../"):
		return featureRef{text: text, id: d.path(text)}, nil
	case strings.Contains(text, "://"):
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "https" || address.Host == "" {
			return featureRef{}, errors.New("a Feature's URL must begin with https://")
		}
		return featureRef{text: text, id: text, host: address.Host}, nil
	}
	if ref, ok := parseRelease(text); ok {
		return ref, nil
	}
	// A colon with no version after it is dropped, because the reference CLI takes an empty version to mean the latest.
	current := strings.ToLower(strings.TrimSuffix(currentName(text), ":"))
	oci, err := name.ParseReference(current, name.WithDefaultRegistry(""))
	if err != nil || oci.Context().RegistryStr() == "" {
		return featureRef{}, errors.New("a Feature must be named as REGISTRY/PATH[:VERSION], ./FOLDER or an https URL")
	}
	return featureRef{text: text, id: oci.Context().Name(), host: oci.Context().RegistryStr(), oci: oci}, nil
}

// nearby reports whether the Feature's server appears to be on this machine or the local network, judging by its name.
// An IP address or a name that ends in .local is an example. The user must approve a download from such a server, so
// nearby also returns the [Request] for that.
func (r featureRef) nearby(origin string) (Request, bool) {
	host := strings.ToLower((&url.URL{Host: r.host}).Hostname())
	_, err := netip.ParseAddr(host)
	parent, top := cutLast(strings.TrimSuffix(host, "."), ".")
	near := err == nil || parent == "" || slices.Contains([]string{"localhost", "local", "internal"}, top)
	return Request{Kind: requestNetwork, Detail: "Features from " + r.host, Origin: origin}, near && r.host != ""
}

// loadFeatures checks that the Features in devcontainer.json have valid names, and reads the local Features and the
// lockfile. It downloads nothing.
func (d *Definition) loadFeatures() error {
	if len(d.config.Features) == 0 {
		return nil
	}
	foldOldFeatures(d.config.Features)
	if err := d.readLocal(d.config.Features); err != nil {
		return d.doc.errorAt("features", err)
	}
	lock := strings.TrimSuffix(d.File, filepath.Ext(d.File)) + "-lock.json"
	data, err := d.read(lock)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	doc, err := parseDocument(d.display(lock), data)
	if err != nil {
		return err
	}
	return doc.decode(&d.lock, d.vars)
}

// readLocal reads the files of the local Features in the map `chosen`, and of the local Features that they depend on.
func (d *Definition) readLocal(chosen map[string]featureOptions) error {
	for _, text := range slices.Sorted(maps.Keys(chosen)) {
		if err := d.readLocalFeature(text); err != nil {
			return loop.Errorf("%s: %v", text, err)
		}
	}
	return nil
}

func (d *Definition) readLocalFeature(text string) error {
	ref, err := d.parseFeatureRef(text)
	if err != nil {
		return err
	}
	if request, near := ref.nearby(d.doc.name); near {
		d.asked = append(d.asked, request)
	}
	if ref.host != "" || d.local[ref.id] != nil {
		return nil
	}
	dir, err := d.reach(ref.id)
	if err != nil {
		return err
	}
	if d.local[ref.id], err = d.readFolder(dir); err != nil {
		return err
	}
	f, err := newFeature(ref, d.local[ref.id], d.vars)
	if err != nil {
		return err
	}
	return d.readLocal(f.DependsOn)
}

// fetch returns a Feature's files, and downloads them unless the Feature is local. It refuses to contact a host on this
// machine or its local network, unless the definition's requests include that host.
func (d *Definition) fetch(ctx context.Context, ref featureRef) ([]file, error) {
	if files := d.local[ref.id]; files != nil {
		return files, nil
	}
	if request, near := ref.nearby(d.doc.name); ref.host == "" || near && !slices.Contains(d.asked, request) {
		return nil, loop.Problemf(`a fetched Feature depends on it, but it is local`).
			Fix(`add it to "features" yourself`)
	}
	archive, err := d.downloader.download(ctx, ref, d.lock.Features[ref.text].Integrity)
	if err != nil {
		return nil, loop.Errorf("fetch it: %v", err)
	}
	return unpack(bytes.NewReader(archive))
}
