package devcontainer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/docker/go-units"
	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"ralph/loop"
)

const (
	featureLayerType = "application/vnd.devcontainers.layer.v1+tar"
	fetchTimeout     = 5 * time.Minute
)

// downloader fetches the archives of Features from the network.
type downloader struct {
	// transport is nil except in tests.
	transport http.RoundTripper
}

// download returns a Feature's archive. Unless digest is empty, the Feature must have that digest.
func (d downloader) download(ctx context.Context, ref featureRef, digest string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	switch {
	case ref.oci != nil:
		return d.downloadLayer(ctx, ref, digest)
	case ref.release != nil:
		return d.downloadRelease(ctx, ref, digest)
	}
	return d.downloadURL(ctx, ref, digest)
}

// downloadURL fetches a tar archive. Unless digest is empty, the archive must have that digest.
func (d downloader) downloadURL(ctx context.Context, ref featureRef, digest string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, ref.text, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: d.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != "https" || len(via) >= 10 {
			return errors.New("the server redirects too often, or away from https")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	archive, err := readArchive(response.Body)
	if err == nil && digest != "" && digest != fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) {
		return nil, loop.Problemf("it differs from what the lockfile records").
			Fix("update the lockfile if you trust the change")
	}
	return archive, err
}

// downloadLayer fetches a Feature from a registry, with the user's Docker credentials. If `digest` is not empty, it
// fetches the manifest with that digest instead of the version that `ref` names.
func (d downloader) downloadLayer(ctx context.Context, ref featureRef, digest string) ([]byte, error) {
	repository, version := ref.oci.Context(), ref.oci
	if digest != "" {
		version = repository.Digest(digest)
	}
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(lenientKeychain{}),
		remote.WithTransport(cmp.Or(d.transport, remote.DefaultTransport)))
	if err != nil {
		return nil, err
	}
	descriptor, err := puller.Get(ctx, version)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(descriptor.Manifest))
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) == 0 || manifest.Layers[0].MediaType != featureLayerType {
		return nil, errors.New("it is not a Feature: it has no layer of the type " + featureLayerType)
	}
	layer, err := puller.Layer(ctx, repository.Digest(manifest.Layers[0].Digest.String()))
	if err != nil {
		return nil, err
	}
	// The layer's digest needs no check here, because the library checks it when the blob is read to its end.
	blob, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return readArchive(blob)
}

// lenientKeychain provides the user's Docker credentials. It ignores errors, so that a locked or missing helper does
// not prevent fetching a public Feature.
type lenientKeychain struct{}

func (lenientKeychain) Resolve(registry authn.Resource) (authn.Authenticator, error) {
	if login, err := authn.DefaultKeychain.Resolve(registry); err == nil {
		return login, nil
	}
	return authn.Anonymous, nil
}

func readArchive(body io.Reader) ([]byte, error) {
	archive, err := io.ReadAll(io.LimitReader(body, maxFeature+1))
	if len(archive) > maxFeature {
		return nil, fmt.Errorf("it is larger than %s", units.BytesSize(maxFeature))
	}
	return archive, err
}
