package control

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"ralph/loop/journal"
)

func TestOnlyAMissingJournalIsExplainedAsDeletedState(t *testing.T) {
	const deleted = "the loop's state was deleted"
	_, _, missing := journal.Open(t.TempDir()).State()
	if got := Explain(missing).Error(); !strings.Contains(got, deleted) {
		t.Errorf("a missing journal is explained as %q", got)
	}
	usersFile := fmt.Errorf("read docs/journal.md: %w", fs.ErrNotExist)
	if got := Explain(usersFile).Error(); got != usersFile.Error() {
		t.Errorf("a missing file of the user's is explained as %q", got)
	}
}
