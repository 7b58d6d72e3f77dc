package devcontainer

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// FitServices gives each service the health check and ports of its image, unless the service has its own. images[i] is
// the image of c.Services[i]. All services share one network, so FitServices returns an error if two of them are sure
// to listen on the same port.
func (c *Container) FitServices(images []Image) error {
	owners := map[int]string{}
	for _, s := range c.Services {
		for _, port := range s.Ports {
			owners[port] = s.Name
		}
	}
	var unsure []*Service
	for i, image := range images {
		s := &c.Services[i]
		if s.Check == nil {
			s.Check = image.Check
		}
		if !s.leavesPortsTo(image) {
			continue
		}
		s.Ports = slices.Concat(image.Ports, s.portsBesides(image.Ports))
		if len(s.Ports) > len(image.Ports) || !s.runsProgramOf(image) {
			unsure = append(unsure, s)
			continue
		}
		for _, port := range s.Ports {
			if owner := owners[port]; owner != "" && owner != s.Joins {
				return samePort(owner, s.Name, port)
			}
			owners[port] = s.Name
		}
	}
	// The services in `unsure` might not listen on every port of their image. Any port that another service uses is
	// removed from their lists. Otherwise that other service, by opening the port, would make them look ready.
	for _, s := range unsure {
		s.Ports = slices.DeleteFunc(s.Ports, func(port int) bool { return owners[port] != "" })
	}
	return nil
}

// samePort returns the error that says that two services listen on the same port.
func samePort(one, other string, port int) error {
	return loop.Problemf("the services %s and %s both listen on port %d, and in a sandbox they share one network",
		one, other, port).
		Fix("have one listen on another port and name that in `expose`, or leave it out of runServices")
}

// leavesPortsTo reports whether the service declares no ports and should get those of its image. It reports false for a
// service that might not listen on any port. That is assumed of a one-off job, of a service with its own entrypoint,
// and of one that has both its own build and its own command, such as a background worker.
func (s Service) leavesPortsTo(image Image) bool {
	return len(s.Ports) == 0 && len(image.Ports) > 0 && !s.RunsOnce && s.Entrypoint == nil &&
		(s.Cmd == nil || s.Build == nil)
}

// runsProgramOf reports whether the service runs the image's own program, at most with other flags.
func (s Service) runsProgramOf(image Image) bool {
	if len(s.Cmd) == 0 || strings.HasPrefix(s.Cmd[0], "-") {
		return true
	}
	return len(image.Cmd) > 0 && path.Base(s.Cmd[0]) == path.Base(image.Cmd[0])
}

// portsBesides returns the ports that the service's command and variables name, as in `--port 6380` or PGPORT=5433,
// except for those in `usual`. The service may listen on such a port instead of its usual ones.
func (s Service) portsBesides(usual []int) (ports []int) {
	settings := strings.Join(s.Cmd, " ")
	for name, value := range s.Env {
		settings += " " + name + "=" + value
	}
	setting := regexp.MustCompile(`(?i)(?:port\w*|\B-p)[ =](\d{2,5})\b`)
	for _, match := range setting.FindAllStringSubmatch(settings, -1) {
		if port, _ := strconv.Atoi(match[1]); !slices.Contains(usual, port) {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
