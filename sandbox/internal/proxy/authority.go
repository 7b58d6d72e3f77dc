package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// lifetime is how long a certificate is valid. It is long because a shell's container may run for months.
const lifetime = 5 * 365 * 24 * time.Hour

// Authority is a certificate authority. It signs the certificates with which the proxy decrypts a container's TLS
// connections. Only that container trusts it, and its Key stays on the host. It can be stored as JSON.
type Authority struct {
	// Certificate and Key are in DER.
	Certificate, Key []byte

	leaves sync.Map
}

// NewAuthority makes a certificate authority with a new key and a self-signed certificate.
func NewAuthority() (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// The name has a random part. An image may hold an earlier authority of ralph's, and some programs try only the
	// first certificate that has a given name.
	template := newTemplate("ralph sandbox " + rand.Text()[:8])
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	a := &Authority{}
	if a.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key); err != nil {
		return nil, err
	}
	a.Key, err = x509.MarshalECPrivateKey(key)
	return a, err
}

// newTemplate returns the template for a certificate with the given name. The certificate is valid from 30 days ago,
// because the engine may run in a VM whose clock lags after a sleep.
func newTemplate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		NotBefore: now.AddDate(0, 0, -30), NotAfter: now.Add(lifetime),
	}
}

// PEM returns the authority's certificate in PEM format, for the container to trust.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate})
}

// Placeholder returns the text that the container gets in place of a secret. The text reveals nothing about the secret.
func (a *Authority) Placeholder(secret string) string {
	mac := hmac.New(sha256.New, a.Key)
	mac.Write([]byte(secret))
	return "ralph-placeholder-" + hex.EncodeToString(mac.Sum(nil)[:12])
}

// Leaf returns a server certificate, signed by the authority, for a host name or an IP address.
func (a *Authority) Leaf(host string) (*tls.Certificate, error) {
	if leaf, ok := a.leaves.Load(host); ok {
		return leaf.(*tls.Certificate), nil
	}
	parent, err := x509.ParseCertificate(a.Certificate)
	if err != nil {
		return nil, err
	}
	signer, err := x509.ParseECPrivateKey(a.Key)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := newTemplate("opened by ralph")
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
	a.leaves.Store(host, leaf)
	return leaf, nil
}
