package changeset

import (
	"slices"
	"testing"
)

func TestEachManifestListsItsDependencies(t *testing.T) {
	manifests := map[string]string{
		"go.mod": "module m\n\nrequire (\n\tone v1.0.0\n\tother v1.0.0 // indirect\n)\n\nrequire two " +
			"v1.0.0\n",
		"package.json":  `{"name": "p", "dependencies": {"one": "1"}, "devDependencies": {"two": "2"}}`,
		"composer.json": `{"require": {"one": "1"}, "require-dev": {"two": "2"}}`,
		"Cargo.toml": "[package]\nname = 'p'\n[dependencies]\none = '1'\n[dev-dependencies.two]\nversion = " +
			"'2'\n",
		"pyproject.toml": "[project]\ndependencies = ['one>=1']\n[dependency-groups]\ndev = ['two[x]', " +
			"{include-group = 'a'}]\n",
		"requirements-dev.txt": "# a comment\r\n-r base.txt\r\none==1\r\ntwo\r\n",
		"Gemfile":              "gem 'one'\ngroup :test do\n  gem \"two\", '~> 2'\nend\n",
	}
	for name, content := range manifests {
		if got := slices.Sorted(slices.Values(readerOf(name)([]byte(content)))); !slices.Equal(got,
			[]string{"one", "two"}) {
			t.Errorf("%s lists %q", name, got)
		}
	}
}
