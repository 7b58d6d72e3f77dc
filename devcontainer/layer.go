package devcontainer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ralph/loop"
	"ralph/loop/textfile"
)

// scratch is the folder that holds a layer's scripts while the layer is built.
const scratch = "/tmp/ralph-build"

// layerFiles returns the scripts that run while ralph's layer is added to an image.
func layerFiles() (files []file) {
	for _, name := range []string{"agents.sh", "certs.sh", "feature.sh", "link.sh", "user.sh", "workspace.sh"} {
		files = append(files, plainFile(name, asset("layer/"+name)))
	}
	return files
}

// layerWriter writes a Dockerfile that any builder can read: no heredocs, mounts or directives.
type layerWriter struct {
	bytes.Buffer
	files []file
}

func (w *layerWriter) line(format string, args ...any) {
	fmt.Fprintf(&w.Buffer, format+"\n", args...)
}

// run adds the Dockerfile lines that copy one of the layer's scripts and run it. It uses the JSON form of RUN, so that
// no shell interprets the arguments.
func (w *layerWriter) run(script string, args ...string) {
	// The error is ignored, because a list of strings always encodes as JSON.
	argv, _ := json.Marshal(append([]string{"/bin/sh", path.Join(scratch, script)}, args...))
	w.line("COPY %s %s/\nRUN %s", script, scratch, argv)
}

func (w *layerWriter) addAgents(agents []Agent) {
	for _, agent := range agents {
		w.run("agents.sh", agent.Program, agent.Package)
	}
}

// placeWorkspace adds the Dockerfile steps that create the given symbolic links. If isCopied is set, it also adds a
// step that empties the workspace's folder in the image, except where a volume will be mounted. The project is then
// copied into that folder instead of mounted over it, so the gates would otherwise see the image's files there.
func (w *layerWriter) placeWorkspace(c *Container, links []link, isCopied bool) {
	if isCopied || len(links) > 0 {
		// The steps below may remove the image's working folder, or replace it with a link whose target does not exist
		// yet. So they run in the root folder.
		w.line("WORKDIR /")
	}
	if isCopied {
		kept := ":"
		for _, mount := range c.Mounts {
			if mount.Type == MountVolume {
				kept += mount.Target + ":"
			}
		}
		w.run("workspace.sh", c.Workspace, c.RemoteUser, kept)
	}
	for _, l := range links {
		w.run("link.sh", l.Path, l.Destination)
	}
}

// layer returns the build that turns an image into the container's image, or nil if there is nothing to add.
func (d *Definition) layer(image Image, c *Container, features []*feature, owner *Owner) (*Build, error) {
	var w layerWriter
	isDefault := d.File == ""
	if len(d.certs) > 0 && !isDefault {
		w.line("COPY %s /usr/local/share/ca-certificates/", certsFile)
		w.run("certs.sh")
		w.line("ENV NODE_EXTRA_CA_CERTS=/usr/local/share/ca-certificates/%s", certsFile)
	}
	for i, f := range features {
		if err := w.install(f, "feature-"+strconv.Itoa(i), c); err != nil {
			return nil, loop.Errorf("%s: %v", f.origin(), err)
		}
	}
	var stages []byte
	if len(d.options.Agents) > 0 && !isDefault {
		// The agent CLIs get a Node installation of their own, so that the project's version of Node is not changed.
		stages = asset("default/node.Dockerfile")
		w.line("COPY --from=node /opt/node /opt/ralph/node")
		w.addAgents(d.options.Agents)
	}
	user := userName(c.RemoteUser)
	_, err := strconv.Atoi(user)
	isNumber, isUnchanged := err == nil, isDefault && owner != nil && *owner == defaultOwner
	if isNumber || user == "root" || isUnchanged {
		owner = nil
	}
	if owner != nil && owner.UID != 0 {
		w.run("user.sh", append([]string{user, strconv.Itoa(owner.UID), strconv.Itoa(owner.GID)}, d.options.Dirs...)...)
	} else if len(d.options.Dirs) > 0 {
		w.run("user.sh", append([]string{user, "", ""}, d.options.Dirs...)...)
	}
	w.placeWorkspace(c, d.links, d.options.Withhold && !isDefault)
	if w.Len() == 0 {
		return nil, nil //nolint:nilnil // no layer is a normal outcome
	}
	isSpecial := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`\$"'`, r) }
	if strings.ContainsFunc(image.Ref+image.User, isSpecial) {
		return nil, fmt.Errorf("the image %q or its user %q has no valid name", image.Ref, image.User)
	}
	w.line(`RUN ["rm", "-rf", %q]`, scratch)
	if image.User != "" {
		w.line("USER %s", image.User)
	}
	dockerfile := fmt.Appendf(stages, "\nFROM %s\nUSER 0:0\n%s", image.Ref, w.Bytes())
	build := d.generatedBuild(dockerfile, append(w.files, layerFiles()...)...)
	build.Pull = slices.DeleteFunc(build.Pull, func(name string) bool { return name == image.Ref })
	return build, nil
}

// install adds the steps that install a Feature. The Feature's containerEnv variables are set first, so that its script
// sees them.
func (w *layerWriter) install(f *feature, dir string, c *Container) error {
	for _, name := range envOrder(f.ContainerEnv) {
		value := string(f.ContainerEnv[name])
		if !isVariableName(name) || strings.ContainsAny(value, "\r\n") {
			return fmt.Errorf("its containerEnv %q must have a plain name and a value of one line", name)
		}
		w.line(`ENV %s="%s"`, name, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value))
	}
	for _, entry := range f.files {
		if entry.Name == featureScript && entry.Mode.IsRegular() {
			entry.Mode, entry.Data = 0o755, []byte(textfile.Plain(entry.Data))
		}
		entry.Name = path.Join(dir, "files", entry.Name)
		w.files = append(w.files, entry)
	}
	// The options go in a file, not on the RUN line, where the image's history would keep them.
	var options []byte
	env := f.env
	if f.inCollection {
		env = f.ref.release.collectionEnv(env)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		options = fmt.Appendf(options, "%s='%s'\n", name, strings.ReplaceAll(env[name], "'", `'\''`))
	}
	if f.inCollection {
		w.files = append(w.files, plainFile(path.Join(dir, "files", collectionOptions), options))
	}
	w.files = append(w.files, plainFile(path.Join(dir, "options"), options))
	w.line("COPY %s %s/%s", dir, scratch, dir)
	w.run("feature.sh", path.Join(scratch, dir), f.ref.text, userName(c.User), userName(c.RemoteUser))
	return nil
}

// envOrder sorts the names so that a variable follows those that its value refers to.
func envOrder(env map[string]scalar) (ordered []string) {
	names, seen := slices.Sorted(maps.Keys(env)), map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if _, ok := env[name]; !ok || seen[name] {
			return
		}
		seen[name] = true
		os.Expand(string(env[name]), func(reference string) string {
			other, _, _ := strings.Cut(reference, ":")
			visit(other)
			return ""
		})
		ordered = append(ordered, name)
	}
	for _, name := range names {
		visit(name)
	}
	return ordered
}

// userName drops the group from USER[:GROUP].
func userName(user string) string {
	name, _, _ := strings.Cut(user, ":")
	return name
}
