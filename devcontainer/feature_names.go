package devcontainer

import (
	"maps"
	"slices"
	"strings"
)

// officialFeatures is the registry path of the official Features. An old short name, such as "node", stands for a
// Feature there.
const officialFeatures = "ghcr.io/devcontainers/features/"

// currentName returns the reference for which a Feature's old short name stands. Any other name stays as it is.
func currentName(name string) string {
	const moved = `aws-cli azure-cli desktop-lite docker-in-docker docker-from-docker dotnet git git-lfs github-cli java
		kubectl-helm-minikube node powershell python ruby rust sshd terraform`
	if renamed, ok := map[string]string{"golang": "go", "common": "common-utils"}[name]; ok {
		return officialFeatures + renamed + ":1"
	}
	if slices.Contains(strings.Fields(moved), name) {
		return officialFeatures + name + ":1"
	}
	return name
}

// foldOldFeatures replaces each outdated Feature in `chosen` with the option of another Feature that does its job. For
// example, "maven" becomes the option installMaven of "java".
func foldOldFeatures(chosen map[string]featureOptions) {
	for _, old := range []struct{ name, into, option string }{
		{"gradle", "java", "installGradle"},
		{"maven", "java", "installMaven"},
		{"jupyterlab", "python", "installJupyterlab"},
	} {
		if _, ok := chosen[old.name]; !ok {
			continue
		}
		delete(chosen, old.name)
		into := old.into
		for _, name := range slices.Sorted(maps.Keys(chosen)) {
			if id, _, _ := strings.Cut(name, ":"); id == officialFeatures+old.into {
				into = name
			}
		}
		options := featureOptions{}
		maps.Copy(options, chosen[into])
		options[old.option] = "true"
		chosen[into] = options
	}
}
