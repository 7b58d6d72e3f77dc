package sandbox

import (
	"net"
	"strconv"

	"ralph/devcontainer"
	"ralph/sandbox/internal/link"
)

// publishPorts makes the devcontainer's ports reachable from the host until the session ends, if the user approves.
func (s *session) publishPorts() {
	ports := s.instance.Config.Ports
	var requests devcontainer.Requests
	for _, port := range ports {
		requests = append(requests, port.Request())
	}
	if err := s.sandbox.approver().approve(requests); err != nil {
		s.sandbox.user.note("no port is forwarded: %v", err)
		return
	}
	for _, port := range ports {
		s.publish(port)
	}
}

func (s *session) publish(port devcontainer.Port) {
	if port.Protocol == "udp" {
		s.sandbox.user.note("UDP port %d is not forwarded: only TCP is", port.Container)
		return
	}
	listener, err := new(net.ListenConfig).Listen(s.alive, "tcp", port.Address())
	if err != nil {
		s.sandbox.user.note("port %d is not forwarded: %v", port.Container, err)
		return
	}
	if port.Host == 0 {
		s.sandbox.user.note("port %d is forwarded from %s", port.Container, listener.Addr())
	}
	s.atEnd(listener.Close)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				if far, err := s.link.Dial("localhost:" + strconv.Itoa(port.Container)); err == nil {
					link.Splice(near, far)
				}
				_ = near.Close()
			}()
		}
	}()
}
