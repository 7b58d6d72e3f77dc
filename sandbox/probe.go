package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// These constants say how long serveProbe waits for an answer: probeTicks pauses of probeTick each. It counts pauses
// instead of using a deadline, so that a process which gets little CPU time does not miss an answer.
const (
	probeTicks = 16
	probeTick  = 25 * time.Millisecond
)

// serveProbe reads addresses, and prints the first that accepts a connection. It sends no data.
func serveProbe(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	text, err := io.ReadAll(stdin)
	if err != nil {
		return err
	}
	addresses := strings.Fields(string(text))
	answers := make(chan string, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				answers <- ""
				return
			}
			_ = conn.Close()
			answers <- address
		}()
	}
	for open, ticks := len(addresses), 0; open > 0 && ticks < probeTicks; {
		select {
		case reached := <-answers:
			open--
			if reached != "" {
				_, err := fmt.Fprintln(stdout, reached)
				return err
			}
		case <-time.After(probeTick):
			ticks++
		}
	}
	return nil
}
