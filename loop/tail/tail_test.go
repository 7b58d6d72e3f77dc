package tail

import (
	"fmt"
	"strings"
	"testing"
)

func TestBufferKeepsTheEnd(t *testing.T) {
	var b Buffer
	fmt.Fprint(&b, strings.Repeat("é", size))
	fmt.Fprint(&b, "\n10%\rlast words\n\n")
	if got := b.String(); len(got) > size || !strings.HasPrefix(got, "éé") || !strings.HasSuffix(got, "last words") {
		t.Errorf("kept %d bytes: %q", len(got), got)
	}
	if got := b.LastLine(); got != "last words" {
		t.Errorf("last line = %q", got)
	}
}
