package devcontainer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// requestKind is a way of reaching the host. Its text reads on with a request's Detail.
type requestKind string

// The kinds of request.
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

// Request is one thing that a configuration asks of the host, and that only the
// user can grant. It is safe to print, and holds no value of a host variable.
type Request struct {
	Kind   requestKind
	Detail string
	// Origin is the file, image or Feature that asks.
	Origin string
	// Digest covers the project's files that a host command names.
	Digest string `json:",omitempty"`
}

// String gives one line for the user to judge.
func (r Request) String() string {
	return fmt.Sprintf("%s (%s)", strings.TrimSpace(string(r.Kind)+" "+r.Detail), r.Origin)
}

// Hash identifies what is asked, for an approval to be stored against.
func (r Request) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q\n", r.Kind, r.Detail, r.Digest)))
}

// Requests are sorted and free of repeats.
type Requests []Request

// settle adds the variables that were read, and puts the list in its final form.
func (r Requests) settle(vars *variables) Requests {
	all, hider := slices.Concat(r, vars.requests), vars.hider()
	for i, request := range all {
		if request.Kind != requestEnv {
			request.Detail = hider.Replace(request.Detail)
		}
		all[i].Detail, all[i].Origin = printable(request.Detail), printable(hider.Replace(request.Origin))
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

// requests lists what these properties ask. A volume whose name holds id belongs to this container alone.
func (h hostAccess) requests(origin, id string) Requests {
	var all Requests
	ask := func(kind requestKind, detail string) {
		all = append(all, Request{Kind: kind, Detail: detail, Origin: origin})
	}
	if h.Privileged {
		ask(requestPrivileged, "")
	}
	for _, capability := range h.CapAdd {
		ask(requestCapability, capability)
	}
	for _, option := range h.SecurityOpt {
		if !slices.Contains([]string{"no-new-privileges", "no-new-privileges:true", "no-new-privileges=true"}, option) {
			ask(requestSecurity, option)
		}
	}
	for _, mount := range h.Mounts {
		switch {
		case mount.Type == MountBind:
			ask(requestBind, mount.describe())
		case mount.Type == MountVolume && mount.Source != "" && !strings.Contains(mount.Source, id):
			ask(requestVolume, mount.describe())
		}
	}
	return all
}

// commandRequest asks to run command on the host. The approval also covers the
// project's files that the command names, or an agent could edit an approved script.
func commandRequest(command Command, project, origin string) Request {
	sum := sha256.New()
	words := slices.Concat(command.Argv, strings.FieldsFunc(strings.Join(command.Argv, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`;&|<>()"'=`+"`", r)
	}))
	for _, word := range words {
		name := absolute(project, word)
		if _, ok := within(project, name); !ok {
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
