package github

import (
	"strings"
	"testing"
)

func TestAnUpdateKeepsWhatPeopleWrote(t *testing.T) {
	_, opened := Section{"one", "First.\nSecond."}.into("", "", "Old")
	_, ofAnotherLoop := Section{"two", "First."}.into("", "", "Old")
	for name, c := range map[string]struct {
		title, description string
		wantTitle          string
		kept               []string
	}{
		"untouched":      {"Old", opened, "New", nil},
		"line ends":      {"Old", strings.ReplaceAll(opened, "\n", "\r\n"), "New", nil},
		"a title":        {"Theirs", opened, "Theirs", nil},
		"around":         {"Old", "Above\n" + opened + "\nBelow", "New", []string{"Above\n<!--", "-->\nBelow"}},
		"inside":         {"Old", strings.Replace(opened, "Second.", "Mine.", 1), "New", []string{"First.\nMine."}},
		"a person's":     {"Theirs", "Mine.", "Theirs", []string{"Mine.\n\n"}},
		"another loop's": {"Old", ofAnotherLoop, "Old", []string{ofAnotherLoop}},
		"no end":         {"Old", strings.Replace(opened, "<!-- /ralph one -->", "Mine.", 1), "Old", []string{"Mine."}},
	} {
		t.Run(name, func(t *testing.T) {
			section := Section{"one", "Third."}
			title, description := section.into(c.title, c.description, "New")
			if title != c.wantTitle || strings.Count(description, "Third.") != 1 {
				t.Errorf("got %q with:\n%s", title, description)
			}
			for _, text := range c.kept {
				if !strings.Contains(description, text) {
					t.Errorf("%q is not in:\n%s", text, description)
				}
			}
			if c.kept == nil && strings.Contains(description, "First.") {
				t.Errorf("the old text is still in:\n%s", description)
			}
			if _, again := section.into(title, description, "New"); again != description {
				t.Errorf("a second update changed it to:\n%s", again)
			}
		})
	}
}

func TestADescriptionStaysWithinGitHubsLimit(t *testing.T) {
	section := Section{"one", strings.Repeat("Eine Zeile über die Änderung.\n", 10_000)}
	for _, size := range []int{0, 60_000, maxText - 10} {
		theirs := strings.Repeat("x", size)
		if _, got := section.into("", theirs, "Title"); len(got) > maxText || !strings.HasPrefix(got, theirs) {
			t.Errorf("after %d bytes of a person's, it has %d", size, len(got))
		}
	}
}
