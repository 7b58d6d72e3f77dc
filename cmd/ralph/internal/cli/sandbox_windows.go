package cli

import "os"

// Windows has no signal for it.
func notifyResize(chan<- os.Signal) {}
