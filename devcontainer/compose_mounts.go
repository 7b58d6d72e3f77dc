package devcontainer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"ralph/loop"
	"ralph/loop/realpath"
)

// addMounts gives a service its mounts. In a sidecar, a mount of the project's files becomes a copy.
func (r *composeReader) addMounts(s *Service, config types.ServiceConfig) error {
	mounts, err := r.mounts(config)
	if err != nil {
		return err
	}
	isWorkspace := s.Name == r.config.Service
	for _, mount := range mounts {
		if mount.Type != MountBind {
			s.Mounts = append(s.Mounts, mount)
			continue
		}
		mount.Source = anchor(mount.Source, r.options.Project)
		// Many Compose files mount the project's parent folder. ralph mounts only the project instead, so that the
		// other folders there stay hidden.
		if mount.Source == filepath.Dir(r.options.Project) {
			mount.Source, mount.Target = r.options.Project, path.Join(mount.Target, filepath.Base(r.options.Project))
		}
		if source, isInside := realpath.Below(r.options.Project, mount.Source); isInside && !isWorkspace {
			r.addCopy(s, Copy{source, mount.Target})
		} else {
			s.Mounts = append(s.Mounts, mount)
		}
	}
	if isWorkspace {
		s.Mounts = r.placeProject(s.Mounts)
	}
	return nil
}

// addCopy gives a service a copy of a file or folder of the project. A file that git ignores is left out. A folder that
// is missing, or that git ignores, is assumed to be for data and becomes a volume.
func (r *composeReader) addCopy(s *Service, c Copy) {
	name := absolute(r.options.Project, c.Source)
	info, err := os.Stat(name)
	isFile := err == nil && !info.IsDir()
	switch {
	case isFile && r.isPrivate(name):
		note := fmt.Sprintf("The service %s runs without %s, which git ignores.", s.Name, printable(c.Source))
		r.Notes = append(r.Notes, note)
	case isFile:
		s.Copies = append(s.Copies, c)
	case err != nil || r.isPrivate(name):
		volume := fmt.Sprintf("folder-%.4x", sha256.Sum256([]byte(c.Source)))
		s.Mounts = append(s.Mounts, Mount{Type: MountVolume, Source: volume, Target: c.Target, Own: true})
	default:
		s.Mounts = append(s.Mounts, Mount{Type: MountVolume, Target: c.Target, Empty: true})
		s.Copies = append(s.Copies, c)
	}
}

// mounts returns a service's volumes, temporary folders, secrets and configs as mounts.
func (r *composeReader) mounts(config types.ServiceConfig) (mounts []Mount, err error) {
	add := func(mount Mount, failure error) {
		mount, invalid := mount.checked()
		mounts, err = append(mounts, mount), cmp.Or(err, failure, invalid)
	}
	for _, volume := range config.Volumes {
		add(r.volume(volume))
	}
	for _, text := range config.Tmpfs {
		add(parseTmpfs(text))
	}
	for _, secret := range config.Secrets {
		target := cmp.Or(secret.Target, secret.Source)
		add(fileMount("secrets."+secret.Source, r.project.Secrets[secret.Source].File, "/run/secrets", target))
	}
	for _, file := range config.Configs {
		target := cmp.Or(file.Target, file.Source)
		add(fileMount("configs."+file.Source, r.project.Configs[file.Source].File, "/", target))
	}
	return mounts, err
}

func (r *composeReader) volume(config types.ServiceVolumeConfig) (Mount, error) {
	mount := Mount{
		Type: MountType(config.Type), Source: config.Source, Target: config.Target, ReadOnly: config.ReadOnly,
	}
	if config.Tmpfs != nil {
		mount.TmpfsBytes = int64(config.Tmpfs.Size)
	}
	if config.Volume != nil && config.Volume.Subpath != "" {
		return mount, unsupported("volumes.volume.subpath")
	}
	mount.Empty = config.Volume != nil && config.Volume.NoCopy
	if mount.Type != MountVolume || mount.Source == "" {
		return mount, nil
	}
	declared := r.project.Volumes[mount.Source]
	if slices.Contains([]string{"", "local"}, declared.Driver) {
		declared.Driver = ""
	}
	if unknown := unknownKeys("volumes."+mount.Source+".", declared, volumeKeys); len(unknown) > 0 {
		return mount, unsupported(unknown[0])
	}
	if mount.Own = !bool(declared.External); !mount.Own {
		mount.Source = declared.Name
	}
	return mount, nil
}

// fileMount returns a read-only mount of the file `source`, which holds a Compose secret or config. If `target` is a
// relative path, it starts in the folder `dir`. The parameter `key` names the secret or config in an error.
func fileMount(key, source, dir, target string) (Mount, error) {
	if source == "" {
		return Mount{}, loop.Problemf("%s is supported only as a file", key).Fix("give it `file:`")
	}
	if !path.IsAbs(target) {
		target = path.Join(dir, target)
	}
	return Mount{Type: MountBind, Source: source, Target: target, ReadOnly: true}, nil
}
