//go:build real && linux

package notify

import (
	"fmt"
	"testing"

	"github.com/godbus/dbus/v5"

	"ralph/loop/config"
	"ralph/scripts/testbus"
)

// daemon plays a desktop's notification service.
type daemon chan string

func (d daemon) Notify(
	app string, _ uint32, _, summary, body string, _ []string, hints map[string]dbus.Variant, _ int32,
) (uint32, *dbus.Error) {
	d <- fmt.Sprintf("%s|%s|%s|%v", app, summary, body, hints["urgency"].Value())
	return 1, nil
}

func TestRealDesktop(t *testing.T) {
	const name = "org.freedesktop.Notifications"
	shown := make(daemon, 1)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", testbus.Serve(t, shown, name, "/org/freedesktop/Notifications", name))
	newFakeLoop(Observer(config.Notify{Desktop: true}, func(text string) { t.Fatal(text) })).block()
	const want = "ralph|ralph: café blocked|0 of 1 task done in 1 iteration\n&lt;!channel&gt; \"$(x)\" &amp; more|2"
	if got := <-shown; got != want {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}
