// Package testbus gives a test a D-Bus of its own, with a real dbus-daemon.
package testbus

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
)

const configuration = `<busconfig><listen>unix:path=%s/bus</listen><auth>EXTERNAL</auth>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`

// Serve starts a bus that lasts as long as the test, and returns the address of the bus. The methods of the value
// `service` are offered on it under the given bus name, object path and interface. If dbus-daemon is not installed, the
// test is skipped, or fails in CI.
func Serve(t *testing.T, service any, name string, path dbus.ObjectPath, iface string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := exec.LookPath("dbus-daemon"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("dbus-daemon is not installed")
	}

	dir, err := os.MkdirTemp("", "bus") //nolint:usetesting // t.TempDir can be too long for a socket's path.
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	file := filepath.Join(dir, "bus.conf")
	must(os.WriteFile(file, fmt.Appendf(nil, configuration, dir), 0o600))

	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--nofork", "--print-address", "--config-file", file)
	stdout, err := daemon.StdoutPipe()
	must(err)
	must(daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	address, err := bufio.NewReader(stdout).ReadString('\n')
	must(err)
	address = strings.TrimSpace(address)

	bus, err := dbus.Connect(address, dbus.WithContext(t.Context()))
	must(err)
	must(bus.Export(service, path, iface))
	_, err = bus.RequestName(name, dbus.NameFlagDoNotQueue)
	must(err)
	return address
}
