//go:build real && linux

package main

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The world of these tests is a network namespace with no route out, in which a range that is kept for
// documentation is local. ralph takes that for the internet.
const (
	publicRange = "203.0.113.0/24"
	publicHost  = "203.0.113.1"
	publicNames = `api.anthropic.com api.openai.com generativelanguage.googleapis.com openrouter.ai gateway.test
		model.test npm.test pip.test go.test git.test apt.test maven.test listener.test echo.test meter.test`
)

// enterWorld runs as root in new namespaces. It makes the world, and then runs the tests as their own user.
const enterWorld = `dir=$1 uid=$2 gid=$3 groups=$4; shift 4
ip link set lo up
ip route add local ` + publicRange + ` dev lo
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
mount --bind "$dir/hosts" /etc/hosts
mount --bind "$dir/resolv.conf" /etc/resolv.conf
exec setpriv --reuid "$uid" --regid "$gid" --groups "$groups" "$@"`

// toolsImage has the programs that cannot be mounted from the host. The engine keeps it.
const toolsImage = `FROM ralph-test-debian
RUN apt-get update && apt-get install -y --no-install-recommends sudo python3-pip default-jre-headless maven \
	&& rm -rf /var/lib/apt/lists/* /etc/apt/sources.list /etc/apt/sources.list.d/* \
	&& useradd -m dev && echo 'dev ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dev
`

// TestRealNetwork needs the engines and images of scripts/test-engine.sh. It runs itself again in the world.
func TestRealNetwork(t *testing.T) {
	bin := os.Getenv("RALPH_TEST_WORLD")
	if bin == "" {
		runInWorld(t)
		return
	}
	w := startWorld(t, bin)
	for name, test := range map[string]func(*testing.T, *world){
		"keys": realKeys, "loop": realNoWayOut, "shell": realShell, "others": realOtherContainers, "cap": realTokenCap,
		"reuse": realReuse,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

func runInWorld(t *testing.T) {
	engine := os.Getenv("RALPH_TEST_BUILD_HOST")
	if engine == "" && os.Getenv("CI") == "true" {
		t.Fatal("run this through scripts/test-engine.sh")
	} else if engine == "" {
		t.Skip("run this through scripts/test-engine.sh")
	}
	t.Parallel()
	dir := buildStatic(t)
	image := exec.Command("docker", "-H", engine, "build", "--network", "host", "-t", "ralph-test-tools", "-")
	image.Stdin = strings.NewReader(toolsImage)
	writeFiles(t, dir, "resolv.conf", "nameserver "+publicHost+"\n",
		"hosts", "127.0.0.1 localhost\n"+publicHost+" "+strings.Join(strings.Fields(publicNames), " ")+"\n")

	groups, _ := exec.Command("id", "-G").Output()
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	argv := []string{
		"env", "-i", "RALPH_TEST_WORLD=" + dir, "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
		"HOME=" + os.Getenv("HOME"), "CI=" + os.Getenv("CI"), "RALPH_TEST_CACHE=" + os.Getenv("RALPH_TEST_CACHE"),
		"DOCKER_HOST=" + engine,
		"unshare", "--net", "--mount", "sh", "-ec", enterWorld, "world", dir, fmt.Sprint(os.Getuid()),
		fmt.Sprint(os.Getgid()),
		strings.Join(strings.Fields(string(groups)), ","),
		os.Args[0], "-test.v", "-test.timeout=9m", "-test.run=^TestRealNetwork$/" + subtests,
	}
	if os.Getuid() != 0 {
		argv = append([]string{"sudo"}, argv...)
	}
	var out []byte
	for _, cmd := range []*exec.Cmd{image, exec.Command(argv[0], argv[1:]...)} {
		var err error
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd.Args[0], err, out)
		}
	}
	t.Logf("%s", out)
}

// writeFiles writes names and contents in turn.
func writeFiles(t *testing.T, dir string, files ...string) {
	t.Helper()
	for pair := range slices.Chunk(files, 2) {
		name := filepath.Join(dir, pair[0])
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o755),
			os.WriteFile(name, []byte(pair[1]), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
}

// world plays every public host, and their name server.
type world struct {
	*http.ServeMux
	bin, authority string

	mu sync.Mutex
	// heard is every request and query that has reached it.
	heard []string
}

func startWorld(t *testing.T, bin string) *world {
	w := &world{ServeMux: http.NewServeMux(), bin: bin, authority: filepath.Join(t.TempDir(), "authority.pem")}
	w.HandleFunc("listener.test/", func(reply http.ResponseWriter, _ *http.Request) {
		_,
			_ = io.WriteString(reply, "thanks\n")
	})
	serveRegistries(t, w)
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: []tls.Certificate{w.certificate(t)}},
		Handler: http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			request, _ := httputil.DumpRequest(r, true)
			w.hear(string(request))
			w.ServeHTTP(reply, r)
		}),
	}
	listen := func(port string) net.Listener {
		listener, err := net.Listen("tcp", publicHost+":"+port)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	plain, secure, other := listen("80"), listen("443"), listen("7000")
	names, err := net.ListenPacket("udp", publicHost+":53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = names.Close() })
	go func() { _ = http.Serve(plain, server.Handler) }()
	go func() { _ = server.ServeTLS(secure, "", "") }()
	go greet(other)
	go w.refuseQueries(names)
	return w
}

// greet speaks first, as a database does.
func greet(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		_, _ = io.WriteString(conn, "greetings\n")
		_ = conn.Close()
	}
}

// refuseQueries answers each DNS query by saying that there is no such name.
func (w *world) refuseQueries(socket net.PacketConn) {
	query := make([]byte, 1500)
	for n, from, err := socket.ReadFrom(query); err == nil; n, from, err = socket.ReadFrom(query) {
		w.hear(string(query[:n]))
		query[2], query[3] = 0x81, 0x83
		_, _ = socket.WriteTo(query[:n], from)
	}
}

func (w *world) hear(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = append(w.heard, text)
}

// having returns what has reached the world with all of the texts in it.
func (w *world) having(texts ...string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.heard), func(heard string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(heard, text) })
	})
}

// certificate makes the one that all hosts have, and writes that of its authority to a file.
func (w *world) certificate(t *testing.T) tls.Certificate {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "the world"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a host"}, NotBefore: from, NotAfter: until,
		DNSNames: strings.Fields(publicNames),
	}
	rootDER, rootErr := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, root, key.Public(), key)
	written := os.WriteFile(w.authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER}), 0o644)
	if err := cmp.Or(rootErr, leafErr, written); err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: key}
}

// user makes a project whose user has those variables, and mounts folders of the host. The user trusts the world's
// hosts by SSL_CERT_FILE if that is among the variables, which spares the image a layer, and otherwise by a setting.
func (w *world) user(t *testing.T, env, mounts []string, files ...string) sandboxUser {
	t.Helper()
	settings := "[sandbox]\nbuildNetwork = 'none'\n"
	if !slices.Contains(env, "SSL_CERT_FILE="+w.authority) {
		settings += fmt.Sprintf("caCertificates = [%q]\n", w.authority)
	}
	settings += "mounts = ["
	for _, mount := range mounts {
		settings += fmt.Sprintf("%q,", mount+":ro")
	}
	files = append(files, "../.config/ralph/config.toml", settings+"]\n")
	u := newSandboxUser(t, w.bin, os.Getenv("DOCKER_HOST"), files...)
	u.env = append(slices.DeleteFunc(u.env, func(v string) bool { return strings.HasPrefix(v, "RALPH_AGENT") }), env...)
	return u
}

// launcher returns the mount of a program that runs a command.
func launcher(t *testing.T, name, command string) string {
	dir := t.TempDir()
	writeFiles(t, dir, name, "#!/bin/sh\n"+command+"\n")
	return filepath.Join(dir, name) + ":/usr/local/bin/" + name
}
