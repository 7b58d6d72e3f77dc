package kube

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"ralph/sandbox"
	"ralph/sandbox/internal/changes"
	"ralph/sandbox/internal/link"
)

// fakeRalph is the program that the pods are sent. It prints its environment, in which the link's commands then run.
const fakeRalph = "#!/bin/sh\nexec cat /proc/self/environ\n"

// fakeContainer is a folder of this machine. Its programs are local processes, in whose arguments each path below
// /ralph or /sys is moved into that folder.
type fakeContainer struct {
	cluster *fakeCluster
	root    string
	paths   *strings.Replacer
	env     []string
}

type stdio struct {
	in          io.Reader
	out, errors io.Writer
}

func (c *fakeCluster) container(pod, name string) fakeContainer {
	root, shared := filepath.Join(c.dir, pod, name), filepath.Join(c.dir, pod, "shared")
	// The container's first program fails if these are missing.
	_, _ = os.MkdirAll(root, 0o700), os.MkdirAll(shared, 0o700)
	return fakeContainer{
		cluster: c, root: root, env: []string{"PATH=" + c.image + ":" + os.Getenv("PATH")},
		paths: strings.NewReplacer(sharedDir, shared, "/ralph/", root+"/ralph/", "/sys/", root+"/sys/"),
	}
}

// exec serves an exec over a WebSocket.
func (c *fakeCluster) exec(w http.ResponseWriter, r *http.Request) {
	c.execs.Add(1)
	defer c.execs.Done()
	if c.refuses(w, "create pods/exec") {
		return
	}
	var p *corev1.Pod
	c.with(func() { p = c.pods[r.PathValue("name")] })
	if p == nil || p.Status.Phase != corev1.PodRunning {
		http.Error(w, "the pod does not run", http.StatusBadRequest)
		return
	}
	argv, box := r.URL.Query()["command"], c.container(p.Name, r.FormValue("container"))
	in, out := wsstream.ReadChannel, wsstream.WriteChannel
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		remotecommand.StreamProtocolV5Name: {Binary: true, Channels: []wsstream.ChannelType{in, out, out, out}},
	})
	_, channels, err := conn.Open(w, r)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	streams, code, isLost := stdio{channels[0], channels[1], channels[2]}, 0, false
	c.with(func() {
		isLost = c.lostExecs > 0
		c.lostExecs--
		if strings.Contains(strings.Join(argv, " "), uploadScript) {
			c.uploads++
		}
	})
	switch {
	case isLost:
		_, _ = io.Copy(io.Discard, streams.in)
	case argv[len(argv)-1] == sandbox.ServeCommand:
		box.serveLink(argv, streams)
	default:
		code = box.run(context.Background(), argv, streams)
	}
	_, _ = io.WriteString(channels[3], asJSON(exitStatus(code)))
}

func exitStatus(code int) metav1.Status {
	if code == 0 {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	cause := metav1.StatusCause{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(code)}
	return metav1.Status{
		Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{cause}},
	}
}

// run runs a program, and returns its exit code. It reads all the input, since a socket that is closed with unread data
// may lose the answer.
func (box fakeContainer) run(ctx context.Context, argv []string, streams stdio) int {
	argv = slices.Clone(argv)
	for i := range argv {
		argv[i] = box.paths.Replace(argv[i])
	}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir, command.Env = box.root, box.env
	command.Stdin, command.Stdout, command.Stderr = streams.in, streams.out, streams.errors
	_ = command.Run()
	_, _ = io.Copy(io.Discard, streams.in)
	return command.ProcessState.ExitCode() & 0xff
}

// streamConn lets SSH use the streams of an exec. It asks for nothing else but the addresses, which it ignores.
type streamConn struct {
	net.Conn
	streams stdio
}

func (s streamConn) Read(data []byte) (int, error)  { return s.streams.in.Read(data) }
func (s streamConn) Write(data []byte) (int, error) { return s.streams.out.Write(data) }
func (streamConn) Close() error                     { return nil }
func (streamConn) LocalAddr() net.Addr              { return &net.UnixAddr{} }
func (streamConn) RemoteAddr() net.Addr             { return &net.UnixAddr{} }

// serveLink stands in for [link.Serve], whose commands would use the real root folder of this machine.
func (box fakeContainer) serveLink(argv []string, streams stdio) {
	var environ strings.Builder
	if box.run(context.Background(), argv, stdio{strings.NewReader(""), &environ, streams.errors}) != 0 {
		return
	}
	box.env = strings.Split(strings.TrimSuffix(environ.String(), "\x00"), "\x00")
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return
	}
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	_, offers, requests, err := ssh.NewServerConn(streamConn{streams: streams}, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	var commands sync.WaitGroup
	for offer := range offers {
		commands.Go(func() { box.serveCommand(offer) })
	}
	commands.Wait()
}

func (box fakeContainer) serveCommand(offer ssh.NewChannel) {
	var command link.Command
	_ = json.Unmarshal(offer.ExtraData(), &command)
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		// Either the host sends a signal, or it has gone.
		<-requests
		stop()
		ssh.DiscardRequests(requests)
	}()
	streams, code := stdio{channel, channel, channel.Stderr()}, 0
	if command.Argv[0] != insideBinary {
		code = box.run(ctx, command.Argv, streams)
	} else if err := box.guest(command.Argv[2], streams); err != nil {
		_, _ = fmt.Fprintln(streams.errors, err)
		code = 1
	}
	_, _ = channel.SendRequest("exit", false, []byte{byte(code)})
	_ = channel.Close()
}

// guest stands in for [sandbox.Guest]. Its probe makes no connection.
func (box fakeContainer) guest(command string, streams stdio) error {
	input, err := io.ReadAll(streams.in)
	if err != nil {
		return err
	}
	switch c := box.cluster; command {
	case sandbox.UnpackCommand:
		return changes.Unpack(bytes.NewReader(input), box.root)
	case sandbox.PackCommand:
		var request changes.Request
		if err := json.Unmarshal([]byte(box.paths.Replace(string(input))), &request); err != nil {
			return err
		}
		request.Root = box.root
		return changes.Pack(streams.out, request)
	case sandbox.ProbeCommand:
		var reached string
		c.with(func() {
			if c.openProbes > 0 && slices.Contains(strings.Fields(string(input)), c.address) {
				reached = c.address + "\n"
				c.openProbes--
			}
		})
		_, err = io.WriteString(streams.out, reached)
		return err
	}
	return fmt.Errorf("there is no command %q", command)
}
