package loop

import (
	"regexp"
	"slices"
	"strings"

	"ralph/loop/lazy"
)

// This file recognises an outage of a package registry from the installer's output. Running the installer on the last
// good commit cannot show such an outage, because that commit's dependencies are already installed.

// noAnswer matches the messages with which package managers report a host that cannot be reached or is out of service.
var noAnswer = lazy.Regexp(`(?i)\b(?:` + strings.Join([]string{
	`E(?:CONNREFUSED|CONNRESET|NOTFOUND|AI_AGAIN|TIMEDOUT|SOCKETTIMEDOUT|NETUNREACH|HOSTUNREACH)`,
	`ERR_SOCKET_TIMEOUT|socket hang up|connection ?(?:refused|reset|timed out)|read timed out`,
	`(?:i/o|handshake) timeout|(?:could not|couldn't|failed to) (?:connect|(?:resolve|reach) host)`,
	`failure in name resolution|name or service not known|no such host|dns error`,
	`network is unreachable|no route to host|failed to establish a new connection|all attempts to connect`,
	`(?:E|ERR_PNPM_FETCH_)50[0234]|bad gateway|service unavailable|gateway time-?out|too many 50[0234]`,
}, "|") + `)\b`)

// noSuchPackage matches the messages with which package managers report a package or a version that does not exist.
var noSuchPackage = lazy.Regexp(`(?i)\b(?:E404|ETARGET|ERR_PNPM_FETCH_404|404 Not Found|unrecognized import path)\b`)

// webAddress matches the start of a URL, or of git's short address for SSH. Its group is the host, with any port.
var webAddress = lazy.Regexp(`(?:://(?:[^\s/@"']*@)?|\bgit@)([\w.-]*\w(?::\d+)?)`)

// HostsIn returns the host of each address in a text, with its port if the address has one.
func HostsIn(text string) []string {
	var hosts []string
	for _, match := range webAddress().FindAllStringSubmatch(text, -1) {
		hosts = append(hosts, match[1])
	}
	return hosts
}

// RegistryOutage searches the output of a failed install for lines which say that a package registry could not be
// reached, and returns the last such line, or "".
//
// It also returns "" if the task may be at fault. That is so if the output says that a package does not exist, or if it
// names one of `tasksHosts`, the hosts that the task has added to the project.
func RegistryOutage(output string, tasksHosts []string) string {
	isNamed := func(host string) bool {
		return regexp.MustCompile(`(?:^|[^\w.-])` + regexp.QuoteMeta(host) + `\.?(?:$|[^\w.-])`).MatchString(output)
	}
	last := ""
	for line := range strings.Lines(output) {
		if noAnswer().MatchString(line) {
			last = strings.TrimSpace(line)
		}
	}
	if last == "" || noSuchPackage().MatchString(output) || slices.ContainsFunc(tasksHosts, isNamed) {
		return ""
	}
	return last
}
