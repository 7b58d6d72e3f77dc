package sandbox

import (
	"net"
	"strings"
	"testing"
	"time"
)

func TestWhoseContainerMakesRoom(t *testing.T) {
	uses := map[string]use{"waiting": waiting, "busy": busy, "held": held, "idle": idle}
	// Each seat is a name and a use. The last machine asks for room.
	for seats, want := range map[string]string{
		"check1:idle worker1:idle worker2:waiting":                 "worker1",
		"check1:idle worker1:busy worker2:waiting":                 "",
		"check1:idle check2:busy worker1:busy worker2:waiting":     "check1",
		"check1:idle worker1:waiting":                              "check1",
		"worker1:idle worker2:waiting check1:waiting":              "worker1",
		"worker1:idle check1:waiting worker2:waiting":              "",
		"worker1:idle worker2:waiting worker3:waiting":             "",
		"check1:held worker1:busy check2:waiting":                  "",
		"check1:held worker1:held check2:waiting":                  "check1",
		"check1:held worker1:waiting":                              "",
		"check1:held worker1:idle worker2:busy check2:waiting":     "worker1",
		"worker1:held worker2:busy worker3:waiting check1:waiting": "",
	} {
		var r room
		var m *machine
		for entry := range strings.FieldsSeq(seats) {
			name, use, _ := strings.Cut(entry, ":")
			m = &machine{box: box{name: name}}
			m.guest.ForChecks = strings.HasPrefix(name, "check")
			r.set(m, uses[use])
		}
		r.lastBusy = time.Now().Add(-2 * stuckAfter)
		got := ""
		r.makeFor(m, func(name string) { got = name })
		if got != want {
			t.Errorf("%s: %q was removed, want %q", seats, got, want)
		}
	}
}

func TestAProbeNamesOnlyAnAddressThatAnswers(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	open := listener.Addr().String()
	// No one can listen on port 0.
	for question, want := range map[string]string{"127.0.0.1:0": "", "127.0.0.1:0 " + open: open + "\n"} {
		var got strings.Builder
		if err := serveProbe(t.Context(), strings.NewReader(question), &got); err != nil || got.String() != want {
			t.Errorf("%s: got %q, %v", question, &got, err)
		}
	}
}
