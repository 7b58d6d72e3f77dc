package notify

import (
	"context"
	"errors"
	"fmt"

	"github.com/godbus/dbus/v5"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

func desktop(ctx context.Context, system string, m message) error {
	send := freedesktop
	if system == "darwin" {
		send = osascript
	}
	if err := send(ctx, m); err != nil {
		return loop.Problemf("the desktop was not notified: %v", err).Fix("where there is none, use a webhook")
	}
	return nil
}

// osascript shows a notification on macOS. The texts are passed as arguments, so they are never run as AppleScript.
func osascript(ctx context.Context, m message) error {
	var stderr tail.Buffer
	exit, err := proc.Run(ctx, proc.Command{Stderr: &stderr, Argv: []string{
		"osascript",
		"-e", "on run argv",
		"-e", "display notification (item 2 of argv) with title (item 1 of argv)",
		"-e", "end run",
		m.Title, m.Text,
	}})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("osascript exited with code %d: %s", exit.Code, loop.Headline(stderr.LastLine()))
	}
	return err
}

// freedesktop shows a notification through the notification service on the D-Bus session bus.
func freedesktop(ctx context.Context, m message) error {
	bus, err := dbus.SessionBusPrivateNoAutoStartup(dbus.WithContext(ctx))
	if err != nil {
		return errors.New("there is no session bus")
	}
	defer bus.Close()
	if err := bus.Auth(nil); err != nil {
		return err
	}
	if err := bus.Hello(); err != nil {
		return err
	}

	const normal, critical, defaultExpiry = byte(1), byte(2), int32(-1)
	urgency := normal
	if m.isUrgent() {
		urgency = critical
	}
	return bus.Object("org.freedesktop.Notifications", "/org/freedesktop/Notifications").CallWithContext(ctx,
		"org.freedesktop.Notifications.Notify", 0, "ralph", uint32(0), "", m.Title, escapeMarkup(m.Text),
		[]string{}, map[string]dbus.Variant{"urgency": dbus.MakeVariant(urgency)}, defaultExpiry).Err
}
