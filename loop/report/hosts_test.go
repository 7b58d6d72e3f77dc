package report_test

import (
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/report"
)

func TestHostsAreListedWithTheirBytesOrTheirFlag(t *testing.T) {
	refused := loop.HostUse{Host: "a.test:443", Refused: "only downloads pass", Allow: "--allow-host a.test:443"}
	event := loop.Event{Noted: &loop.Note{Traffic: []loop.HostUse{{Host: "a.test:443", Sent: 1024}, refused}}}
	twice := func(yield func(loop.Event, error) bool) {
		if yield(event, nil) {
			yield(event, nil)
		}
	}
	r, err := report.Build(loop.State{}, twice, nil, nil)
	if err != nil || len(r.Hosts) != 2 || !report.IsBookkeeping(event) {
		t.Fatal(r.Hosts, err)
	}
	for _, want := range []string{"- a.test:443 — sent 2.0 KiB\n",
		"only downloads pass; `--allow-host a.test:443` allows it\n"} {
		if !strings.Contains(r.Markdown(), want) {
			t.Errorf("no %q in\n%s", want, r.Markdown())
		}
	}
}
