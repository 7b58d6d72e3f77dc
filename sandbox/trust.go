package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/sandbox/internal/proxy"
)

// These are the files in which a container's system keeps its trusted certificate authorities. systemBundle holds them
// all. systemAnchor holds only those that ralph adds, and is in the folder from which the system's tools rebuild
// systemBundle.
const (
	systemBundle = "/etc/ssl/certs/ca-certificates.crt"
	systemAnchor = "/usr/local/share/ca-certificates/ralph-proxy.crt"
	// otherBundles lists the paths at which other Linux distributions keep their bundle of trusted certificates.
	otherBundles = "/etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem"
)

// bundleVariables lists the environment variables that name a file with all the certificate authorities that a program
// trusts. anchorVariables lists those that name a file with additional authorities.
const (
	bundleVariables = "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO"
	anchorVariables = "NODE_EXTRA_CA_CERTS CODEX_CA_CERTIFICATE DENO_CERT"
)

// shellAuthority is the file in the sandbox's state folder that holds the proxy's certificate authority for the shell
// container.
const shellAuthority = "shell-authority.json"

// trustStore makes a session's container trust the certificate authority with which the proxy decrypts TLS.
type trustStore struct {
	session *session
	// shared says that other sessions use the same container, as shells do. They all need the same certificate
	// authority, so it is saved in the sandbox's state folder.
	shared bool
	// private is the path of a separate file of trusted certificates. It is set only if ralph cannot change the
	// container's system-wide certificates.
	private string

	mu      sync.Mutex
	current *proxy.Authority
}

// javaScript is a shell script that makes the Java on the PATH trust the certificate $ca, unless $ca is empty. It skips
// a Java that belongs to another user or is below one of the folders in $mounts, because root must not run a program
// that an agent could have written.
const javaScript = `
if [ -n "$ca" ] && tool=$(command -v keytool) && tool=$(readlink -f "$tool") && [ -O "$tool" ] &&
	(for mount in $mounts; do case $tool in "$mount"/*) exit 1 ;; esac; done) &&
	echo "$ca" | "$tool" -importcert -cacerts -storepass changeit -noprompt -alias "$alias" >/dev/null 2>&1
then echo java; fi
`

// ownScript is a shell script that runs as the container's user. It tries to make Java trust a certificate, and then
// prints some certificate files. Its first three arguments are the variables of [javaScript], and the rest name the
// files.
const ownScript = `ca=$1 alias=$2 mounts=$3; shift 3` + javaScript + `
for file; do [ "$file" -ef ` + systemBundle + ` ] || cat "$file" 2>/dev/null || true; echo; done`

// systemScript adds the certificates on its stdin to those that the container's system trusts, in place of any that it
// added earlier. It edits the system's certificate files directly, because the system's own tools for that are slow.
const systemScript = `ca=$1 alias=$2 mounts=$3
PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022
mkdir -p /usr/local/share/ca-certificates /etc/ssl/certs
cat >` + systemAnchor + `
[ ! -d /etc/pki/ca-trust/source/anchors ] || cp ` + systemAnchor + ` /etc/pki/ca-trust/source/anchors/
for bundle in ` + otherBundles + ` /dev/null; do
	[ -e ` + systemBundle + ` ] || [ ! -e $bundle ] || cat $bundle >` + systemBundle + `
done
for bundle in ` + systemBundle + ` ` + otherBundles + `; do
	[ -f $bundle ] || continue
	others=$(sed '/^# Added by ralph$/,/^# End of ralph$/d' $bundle)
	{ printf '%s\n# Added by ralph\n' "$others"; cat ` + systemAnchor + `; echo '# End of ralph'; } >$bundle
done
PATH=$PATH:/usr/local/bin:${JAVA_HOME:-/usr}/bin` + javaScript

// resolverScript sends the container's DNS queries to ralph. It does nothing in a read-only container.
const resolverScript = `{ echo 'nameserver ` + NameServer + `' >/etc/resolv.conf; } 2>/dev/null || true
`

// privateScript writes the system's trusted certificates, followed by the certificates on its stdin, to the file $1.
const privateScript = `{ cat ` + systemBundle + ` ` + otherBundles + ` 2>/dev/null || true; echo; cat; } >"$1"`

// authority returns the proxy's certificate authority, which the container trusts. If a shell has joined a container
// that was already running, the first call loads the authority from the sandbox's state folder.
func (t *trustStore) authority() (*proxy.Authority, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		return t.current, nil
	}
	stored := &proxy.Authority{}
	var err error
	if t.shared {
		err = t.session.sandbox.state.load(shellAuthority, stored)
	}
	if err != nil || len(stored.Key) == 0 {
		return nil, errors.Join(err, loop.Problemf("the sandbox has lost its certificate authority").
			Fix("run `ralph sandbox --rebuild`"))
	}
	t.current = stored
	return stored, nil
}

// renew makes a new certificate authority for the proxy, and must be called after each start of the container. If the
// proxy may decrypt any connections, renew also makes the container's programs trust the new authority.
func (t *trustStore) renew(ctx context.Context) error {
	authority, err := proxy.NewAuthority()
	if err != nil {
		return err
	}
	if t.shared {
		if err := t.session.sandbox.state.save(shellAuthority, authority); err != nil {
			return err
		}
	}
	t.mu.Lock()
	t.current = authority
	t.mu.Unlock()
	if !t.session.sandbox.network.opensTLS(t.session.sandbox.agents) {
		return nil
	}
	if private := t.private; private != "" && !t.shared {
		t.session.atEnd(func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_, _ = t.session.script(ctx, nil, `rm -f "$1"`, private) // The container may be gone.
			return nil
		})
	}
	return t.install(ctx)
}

// install adds the proxy's certificate authority to those that the container's programs trust already. If it can run as
// root and the network mode is not "open", it also points /etc/resolv.conf at ralph's name server, unless that file is
// mounted from the host.
func (t *trustStore) install(ctx context.Context) error {
	authority, err := t.authority()
	if err != nil {
		return err
	}
	alias := "ralph-" + digest(authority.Certificate)
	java := []string{string(authority.PEM()), alias, strings.Join(t.hostFolders(), " ")}
	if !t.session.instance.isConfined() {
		// The container has no file system of its own, so its Java may be the host's, which must not be changed. An
		// empty certificate argument tells ownScript to leave Java alone.
		java[0] = ""
	}
	printed, err := t.session.script(ctx, nil, ownScript, append(java, t.ownAuthorities()...)...)
	if bytes.HasPrefix(printed, []byte("java\n")) {
		java[0] = ""
	}
	anchors := bytes.NewReader(append(authority.PEM(), certificatesIn(printed)...))
	asRoot := ""
	usesProxy := t.session.sandbox.network.mode != networkOpen
	if t.session.instance.HasRoot && usesProxy && !t.isHosts("/etc/resolv.conf") {
		asRoot = resolverScript
	}
	if t.private == "" {
		asRoot += systemScript
	} else if err == nil {
		_, err = t.session.script(ctx, anchors, privateScript, t.private)
	}
	if err == nil && asRoot != "" {
		err = t.session.asRoot(ctx, anchors, asRoot, java...)
	}
	if err != nil {
		return loop.Problemf("make the container trust ralph's proxy: %v", err).
			Fix("the image needs sh, cat and sed, and root must be able to write /etc/ssl")
	}
	return nil
}

// variables returns the environment variables that tell programs where to find the proxy's certificate authority. If
// the container's system-wide certificates cannot be changed, the variables name a separate file of certificates, and
// that file's path is stored in t.private.
func (t *trustStore) variables() (env []string) {
	if !t.session.sandbox.network.opensTLS(t.session.sandbox.agents) {
		return nil
	}
	bundle, anchor := systemBundle, systemAnchor
	stores := []string{"/etc/ssl", "/etc/pki", path.Dir(systemAnchor)}
	readOnly := t.session.instance.Config.Run.ReadOnly
	if readOnly || !t.session.instance.HasRoot || slices.ContainsFunc(stores, t.isHosts) {
		dir, name := "/tmp", "ralph-"+rand.Text()[:12]+".pem"
		if readOnly {
			dir = "/dev/shm"
		}
		if t.shared {
			name = "ralph-proxy.pem"
		}
		t.private = path.Join(dir, name)
		bundle, anchor = t.private, t.private
	}
	for name := range strings.FieldsSeq(bundleVariables) {
		env = append(env, name+"="+bundle)
	}
	// Variables such as NODE_EXTRA_CA_CERTS get a small file with only the certificates that ralph adds, because Node
	// starts slowly with a large file. They get the file of all trusted certificates only if the image or the user has
	// set them to systemBundle.
	own := slices.Concat(t.session.instance.Env, t.session.env())
	for name := range strings.FieldsSeq(anchorVariables) {
		if slices.Contains(own, name+"="+systemBundle) {
			env = append(env, name+"="+bundle)
		} else {
			env = append(env, name+"="+anchor)
		}
	}
	return env
}

// ownAuthorities returns the certificate files that the image or the user has named in any of bundleVariables and
// anchorVariables.
func (t *trustStore) ownAuthorities() (files []string) {
	names := strings.Fields(bundleVariables + " " + anchorVariables)
	for _, variable := range slices.Concat(t.session.instance.Env, t.session.env()) {
		name, file, _ := strings.Cut(variable, "=")
		ours := file == systemAnchor || file == t.private
		if slices.Contains(names, name) && file != "" && !ours && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

// certificatesIn returns the PEM certificates in `text`, and drops everything else.
func certificatesIn(text []byte) (certificates []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}

// hostFolders returns the paths in the container at which the host's files are mounted. ralph's certificate must never
// be written there.
func (t *trustStore) hostFolders() (targets []string) {
	for _, mount := range t.session.instance.Config.Mounts {
		if mount.Type == devcontainer.MountBind {
			targets = append(targets, path.Clean(mount.Target))
		}
	}
	return append(targets, t.session.sandbox.settings.MountTargets()...)
}

// isHosts reports whether a path in the container, or anything below it, is mounted from the host.
func (t *trustStore) isHosts(name string) bool {
	return slices.ContainsFunc(t.hostFolders(), func(target string) bool {
		return strings.HasPrefix(name+"/", target+"/") || strings.HasPrefix(target, name+"/")
	})
}
