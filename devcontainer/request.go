package devcontainer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ralph/loop/realpath"
)

// requestKind says what kind of access to the host a request asks for. Its text is the start of a phrase that the
// request's Detail completes, as in "add the capability NET_ADMIN".
type requestKind string

// These are the kinds of access to the host that a devcontainer's configuration can ask for.
const (
	requestCommand    requestKind = "run on the host"
	requestEnv        requestKind = "read the host's variable"
	requestRead       requestKind = "read the host's path"
	requestBind       requestKind = "mount the host's path"
	requestVolume     requestKind = "mount the shared volume"
	requestPrivileged requestKind = "run privileged"
	requestCapability requestKind = "add the capability"
	requestSecurity   requestKind = "loosen isolation with"
	requestDevice     requestKind = "use the host's device"
	requestNetwork    requestKind = "reach the host's network with"
	requestPort       requestKind = "listen on the host at"
)

// Request is one thing that a configuration asks of the host, and that only the user can grant. The requests of a
// [Definition] or a [Container] are safe to print. The values of the host's variables are hidden in them, except for
// very short values.
type Request struct {
	Kind   requestKind
	Detail string
	// Origin names the file, image or Feature that makes the request.
	Origin string
	// Digest is set only in a request to run a command on the host. It is a checksum of the project's files that the
	// command names.
	Digest string `json:",omitempty"`
	// Optional says that the container can safely run even if the request is refused. See [Options.Granted].
	Optional bool `json:",omitempty"`
}

// String describes the request in one line, so that the user can decide whether to approve it.
func (r Request) String() string {
	return fmt.Sprintf("%s (%s)", strings.TrimSpace(string(r.Kind)+" "+r.Detail), r.Origin)
}

// Hash returns a checksum of what the request asks for. An approval is stored under this checksum.
func (r Request) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q\n", r.Kind, r.Detail, r.Digest)))
}

// Requests is a list of requests. The lists in the Requests fields of a [Definition] and a [Container] are sorted and
// have no repeats.
type Requests []Request

// Required returns the requests that a container cannot do without.
func (r Requests) Required() Requests {
	return slices.DeleteFunc(slices.Clone(r), func(request Request) bool { return request.Optional })
}

// fit makes the request safe to print, by hiding the values of the host's variables and any control characters.
func (r Request) fit(hider *strings.Replacer) Request {
	if r.Kind != requestEnv {
		r.Detail = hider.Replace(r.Detail)
	}
	r.Detail, r.Origin = printable(r.Detail), printable(hider.Replace(r.Origin))
	return r
}

// settle returns the final list of requests. It adds those for the host's variables that were read, makes each request
// safe to print, sorts the list, and removes repeats.
func (r Requests) settle(vars *variables) Requests {
	all, hider := slices.Concat(r, vars.requests), vars.hider()
	// The required requests are put first, because only the first of two equal requests is kept below. So a request
	// that is both required and optional stays required.
	all = append(all.Required(), all...)
	for i, request := range all {
		all[i] = request.fit(hider)
	}
	order := func(a, b Request) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Detail, b.Detail)) }
	slices.SortStableFunc(all, order)
	return slices.CompactFunc(all, func(a, b Request) bool { return order(a, b) == 0 })
}

// printable spells out the characters that a terminal would act on or not show.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// requests returns what the properties ask of the host, such as privileges, capabilities and mounts.
func (h hostAccess) requests(origin, id string) Requests {
	var all Requests
	ask := func(request Request) {
		request.Origin = origin
		all = append(all, request)
	}
	if h.Privileged {
		ask(Request{Kind: requestPrivileged})
	}
	for _, capability := range h.CapAdd {
		// SYS_PTRACE needs no approval, because debuggers need it and it reaches only the container's own processes.
		if strings.TrimPrefix(strings.ToUpper(capability), "CAP_") != "SYS_PTRACE" {
			ask(Request{Kind: requestCapability, Detail: capability})
		}
	}
	for _, option := range h.SecurityOpt {
		if !tightens(option) {
			ask(securityRequest(option))
		}
	}
	for _, mount := range h.Mounts {
		if request, asks := mount.request(origin, id); asks {
			ask(request)
		}
	}
	return all
}

func tightens(option string) bool {
	return slices.Contains([]string{"no-new-privileges", "no-new-privileges:true", "no-new-privileges=true"}, option)
}

// securityRequest returns the [Request] for a --security-opt value. An option that loosens security is optional,
// because it is safe to run without it. An option that tightens security is required.
func securityRequest(option string) Request {
	return Request{Kind: requestSecurity, Detail: option, Optional: !tightens(option)}
}

// networkRequest returns the request for a network flag, such as --dns. It is optional, because such a flag has an
// effect only in a container with a network of its own.
func networkRequest(flag, value string) Request {
	return Request{Kind: requestNetwork, Detail: flag + "=" + value, Optional: true}
}

// commandRequest asks to run a command on the host. The approval also covers the project's files that the command
// names. Otherwise an agent could edit an approved script.
func commandRequest(command Command, project, origin string) Request {
	sum := sha256.New()
	words := slices.Concat(command.Argv, strings.FieldsFunc(strings.Join(command.Argv, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`;&|<>()"'=`+"`", r)
	}))
	for _, word := range words {
		name := absolute(project, word)
		if _, ok := realpath.Below(project, name); !ok {
			continue
		}
		if data, err := readFile(name, maxFeature); err == nil && len(data) > 0 {
			sum.Write(fmt.Appendf(nil, "%q %x\n", word, sha256.Sum256(data)))
		}
	}
	detail := fmt.Sprintf("%q", command.Argv)
	if len(command.Argv) == 3 && command.Argv[0] == "/bin/sh" && command.Argv[1] == "-c" {
		detail = command.Argv[2]
	}
	return Request{Kind: requestCommand, Detail: detail, Origin: origin, Digest: fmt.Sprintf("%x", sum.Sum(nil))}
}
