package cli

import "os"

// notifyResize does nothing, because Windows has no signal for a change in the terminal's size.
func notifyResize(chan<- os.Signal) {}
