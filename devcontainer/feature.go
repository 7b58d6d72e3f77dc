package devcontainer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ralph/loop"
)

const (
	featureManifest = "devcontainer-feature.json"
	featureScript   = "install.sh"
	maxFeatures     = 100
)

// featureOptions holds a Feature's options. In devcontainer.json, a plain string sets only the option "version", and
// the value true sets no options.
type featureOptions map[string]option

func (o *featureOptions) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		data = slices.Concat([]byte(`{"version":`), data, []byte("}"))
	case 't':
		return nil
	}
	return json.Unmarshal(data, (*map[string]option)(o))
}

// feature is a Feature with one choice of options. The same Feature with other options is installed separately.
type feature struct {
	hostAccess
	Options map[string]struct {
		Default option `json:"default"`
	} `json:"options" expand:"never"`
	ContainerEnv map[string]scalar `json:"containerEnv" expand:"never"`
	// DependsOn names other Features that this one needs. The host's environment variables are never expanded in it,
	// because those Features are downloaded before the user has approved any Feature's access to the host.
	DependsOn     map[string]featureOptions `json:"dependsOn" expand:"never"`
	InstallsAfter []string                  `json:"installsAfter" expand:"never"`
	LegacyIDs     []string                  `json:"legacyIds" expand:"never"`

	ref   featureRef
	files []file
	// env holds the Feature's options as the environment variables that its install.sh gets.
	env   map[string]string
	needs []*feature
	// inCollection says that the Feature's files are those of a whole collection of Features.
	inCollection bool
}

func (f *feature) origin() string { return "the Feature " + f.ref.text }

// answersTo reports whether a reference names this Feature, by its current id or by an older one.
func (f *feature) answersTo(ref featureRef) bool {
	namespace, _ := cutLast(f.ref.id, "/")
	isOldID := func(old string) bool { return ref.id == namespace+"/"+old }
	return ref.id == f.ref.id || slices.ContainsFunc(f.LegacyIDs, isOldID)
}

// optionVariable returns the name of the environment variable for an option, as the specification defines it.
func optionVariable(option string) string {
	name := strings.Map(func(r rune) rune {
		if isWord(r) {
			return r
		}
		return '_'
	}, option)
	if rest := strings.TrimLeft(name, "0123456789_"); rest != name || name == "" {
		name = "_" + rest
	}
	return strings.ToUpper(name)
}

// featureSet gathers the chosen Features and all that they depend on.
type featureSet struct {
	*Definition
	vars    *variables
	fetched map[string][]file
	all     []*feature
}

// resolveFeatures returns the Features in install order.
func (d *Definition) resolveFeatures(ctx context.Context, vars *variables) ([]*feature, error) {
	set := featureSet{Definition: d, vars: vars, fetched: map[string][]file{}}
	if _, err := set.addAll(ctx, d.config.Features); err != nil {
		return nil, d.doc.errorAt("features", err)
	}
	ordered, err := set.order()
	if err != nil {
		return nil, d.doc.errorAt("features", err)
	}
	return ordered, nil
}

func (s *featureSet) addAll(ctx context.Context, chosen map[string]featureOptions) (added []*feature, err error) {
	for _, text := range slices.Sorted(maps.Keys(chosen)) {
		f, err := s.add(ctx, text, chosen[text])
		if err != nil {
			return nil, loop.Errorf("%s: %v", text, err)
		}
		added = append(added, f)
	}
	return added, nil
}

func (s *featureSet) add(ctx context.Context, text string, options featureOptions) (*feature, error) {
	ref, err := s.parseFeatureRef(text)
	if err != nil {
		return nil, err
	}
	files, ok := s.fetched[text]
	if !ok {
		if files, err = s.fetch(ctx, ref); err != nil {
			return nil, err
		}
		s.fetched[text] = files
	}
	f, err := newFeature(ref, files, s.vars)
	if err != nil {
		return nil, err
	}
	for name, value := range options {
		f.env[optionVariable(name)] = string(value)
	}
	for _, other := range s.all {
		if other.ref.id == ref.id && maps.Equal(other.env, f.env) && slices.EqualFunc(other.files, files, sameFile) {
			return other, nil
		}
	}
	if s.all = append(s.all, f); len(s.all) > maxFeatures {
		return nil, fmt.Errorf("there are more than %d Features", maxFeatures)
	}
	f.needs, err = s.addAll(ctx, f.DependsOn)
	return f, err
}

func sameFile(a, b file) bool { return a.Name == b.Name && slices.Equal(a.Data, b.Data) }

// newFeature reads a Feature's files, and gives each option its default.
func newFeature(ref featureRef, files []file, vars *variables) (*feature, error) {
	f := &feature{ref: ref, files: files, env: map[string]string{}}
	find := func(name string) int { return slices.IndexFunc(files, func(f file) bool { return f.Name == name }) }
	manifest := ref.release.manifestIn(files)
	if i := find(featureManifest); i >= 0 {
		manifest = files[i].Data
	} else {
		f.inCollection = true
	}
	if manifest == nil || find(featureScript) < 0 {
		return nil, errors.New("it is not a Feature: that needs " + featureManifest + " and " + featureScript)
	}
	doc, err := parseDocument(f.origin(), manifest)
	if err != nil {
		return nil, err
	}
	if err := doc.decode(f, vars); err != nil {
		return nil, err
	}
	for name, declared := range f.Options {
		f.env[optionVariable(name)] = string(declared.Default)
	}
	return f, nil
}

// order returns the Features in the order of their installation. It repeatedly takes the Features whose dependencies
// are already in the result. If the property overrideFeatureInstallOrder names some of those, the one that it lists
// first is taken ahead of the others.
func (s *featureSet) order() (ordered []*feature, err error) {
	waiting := slices.Clone(s.all)
	slices.SortStableFunc(waiting, func(a, b *feature) int { return cmp.Compare(a.ref.id, b.ref.id) })
	rank := map[*feature]int{}
	for _, f := range waiting {
		if rank[f] = s.indexOf(f, s.config.InstallOrder); rank[f] < 0 {
			rank[f] = len(s.config.InstallOrder)
		}
	}
	for len(waiting) > 0 {
		round := slices.DeleteFunc(slices.Clone(waiting), func(f *feature) bool {
			return slices.ContainsFunc(waiting, func(other *feature) bool {
				comesAfter := other.ref.id != f.ref.id && s.indexOf(other, f.InstallsAfter) >= 0
				return comesAfter || slices.Contains(f.needs, other)
			})
		})
		if len(round) == 0 {
			var names []string
			for _, f := range waiting {
				names = append(names, f.ref.text)
			}
			return nil, loop.Problemf("%s wait for one another", strings.Join(names, ", ")).
				Fix("break the cycle in dependsOn or installsAfter")
		}
		first := rank[slices.MinFunc(round, func(a, b *feature) int { return rank[a] - rank[b] })]
		ordered = append(ordered, slices.DeleteFunc(round, func(f *feature) bool { return rank[f] != first })...)
		waiting = slices.DeleteFunc(waiting, func(f *feature) bool { return slices.Contains(ordered, f) })
	}
	return ordered, nil
}

// indexOf returns the Feature's position in a list of references, or -1. It skips references that cannot be parsed.
func (s *featureSet) indexOf(f *feature, references []string) int {
	return slices.IndexFunc(references, func(text string) bool {
		ref, err := s.parseFeatureRef(text)
		return err == nil && f.answersTo(ref)
	})
}
