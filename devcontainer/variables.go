package devcontainer

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// variables expands the ${...} references in a devcontainer's configuration. It records a request for each of the
// host's variables that needs the user's approval.
type variables struct {
	project, folder, id string
	lookupEnv           lookup
	// granted reports whether the user allows an optional request. It comes from [Options.Granted].
	granted  func(Request) bool
	requests Requests
}

// lookup reads an environment. A nil lookup is an empty environment.
type lookup func(name string) (value string, set bool)

func (l lookup) find(name string) (value string, set bool) {
	if l == nil {
		return "", false
	}
	return l(name)
}

// get returns the value for a reference of the form NAME or NAME:DEFAULT. It uses the default only if the variable is
// not set at all, and not if the variable is empty.
func (l lookup) get(reference string) string {
	name, fallback, _ := strings.Cut(reference, ":")
	if value, set := l.find(name); set {
		return value
	}
	return fallback
}

func newVariables(project, file string, lookupEnv lookup) *variables {
	// ${devcontainerId} is computed from ralph's own labels, so it differs from the id that an editor computes for the
	// same project. A volume whose name contains the id is therefore not shared with the editor's container.
	id := devcontainerID(map[string]string{"ralph.project": project, "ralph.devcontainer": file})
	return &variables{project: project, id: id, lookupEnv: lookupEnv}
}

// devcontainerID computes ${devcontainerId} from the labels that identify a container, in the way that the
// specification defines.
func devcontainerID(labels map[string]string) string {
	sum := sha256.Sum256([]byte(jsontext.Of(labels)))
	return fmt.Sprintf("%052s", new(big.Int).SetBytes(sum[:]).Text(32))
}

// substitute replaces each ${KIND} or ${KIND:ARGUMENT} in the text with what the function `value` returns for it, in
// one pass. A reference for which `value` reports false stays as written.
func substitute(text string, value func(kind, argument string) (string, bool)) string {
	var out strings.Builder
	for {
		before, after, closed := strings.Cut(text, "}")
		if !closed {
			return out.String() + text
		}
		piece := before + "}"
		if start := strings.LastIndex(before, "${"); start >= 0 {
			kind, argument, _ := strings.Cut(before[start+2:], ":")
			if replacement, ok := value(kind, argument); ok {
				piece = before[:start] + replacement
			}
		}
		out.WriteString(piece)
		text = after
	}
}

func isHostEnv(kind string) bool { return kind == "localEnv" || kind == "env" }

// expand replaces every variable that is known before the container exists.
func (v *variables) expand(text, origin string) string {
	return substitute(text, func(kind, argument string) (string, bool) {
		if isHostEnv(kind) {
			return v.hostEnv(argument, origin), true
		}
		return v.place(kind, argument)
	})
}

// expandForHost expands the ${...} variables in a command that will run on the host. For each of the host's environment
// variables, it records a required [Request]. An optional one would let the command run with a refused variable left
// empty, which could do harm.
func (v *variables) expandForHost(text, origin string) string {
	return substitute(text, func(kind, argument string) (string, bool) {
		if !isHostEnv(kind) {
			return v.place(kind, argument)
		}
		name, _, _ := strings.Cut(argument, ":")
		v.requests = append(v.requests, Request{Kind: requestEnv, Detail: name, Origin: origin})
		return v.lookupEnv.get(argument), true
	})
}

// expandPlaces expands ${devcontainerId} and the variables for folders, such as ${localWorkspaceFolder}. It leaves
// environment variables in the text for [Container.ExecEnv] to expand later, but already records a [Request] for those
// of the host that need approval.
func (v *variables) expandPlaces(text, origin string) string {
	text = substitute(text, v.place)
	v.expand(text, origin)
	return text
}

func (v *variables) place(kind, _ string) (string, bool) {
	switch kind {
	case "localWorkspaceFolder":
		return v.project, true
	case "localWorkspaceFolderBasename":
		return filepath.Base(v.project), true
	case "containerWorkspaceFolder":
		return v.folder, v.folder != ""
	case "containerWorkspaceFolderBasename":
		return path.Base(v.folder), v.folder != ""
	case "devcontainerId":
		return v.id, true
	}
	return "", false
}

func (v *variables) hostEnv(reference, origin string) string {
	name, fallback, _ := strings.Cut(reference, ":")
	if !v.mayRead(name, origin) {
		return fallback
	}
	return v.lookupEnv.get(reference)
}

// minSecret is the shortest length at which the value of a host's variable is hidden in messages. Hiding a value such
// as "1" would only garble a message.
const minSecret = 4

// hider returns a replacer that hides the values of the host's variables that the configuration has asked for. It turns
// each value into ${localEnv:NAME}, unless the value is shorter than minSecret.
func (v *variables) hider() *strings.Replacer {
	var secrets [][]string
	for _, request := range v.requests {
		if value := v.lookupEnv.get(request.Detail); len(value) >= minSecret {
			quoted := fmt.Sprintf("%q", value)
			name := "${localEnv:" + request.Detail + "}"
			secrets = append(secrets, []string{value, name, quoted[1 : len(quoted)-1], name})
		}
	}
	slices.SortStableFunc(secrets, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return strings.NewReplacer(slices.Concat(secrets...)...)
}

// hideInError returns a version of err that is safe to print on one line. Control characters are spelled out, and the
// values of the host's variables are hidden unless they are shorter than minSecret.
func (v *variables) hideInError(err error) error {
	hider, wording := v.hider(), loop.Word(err, nil)
	wording.Cause = printable(hider.Replace(wording.Cause))
	wording.Fix = printable(hider.Replace(wording.Fix))
	return &cleanError{wording: wording, cause: err}
}

// cleanError wraps an error, and replaces its message with one that is safe to print.
type cleanError struct {
	wording loop.Wording
	cause   error
}

func (e *cleanError) Error() string        { return e.wording.Error() }
func (e *cleanError) Unwrap() error        { return e.wording }
func (e *cleanError) Is(target error) bool { return errors.Is(e.cause, target) }
