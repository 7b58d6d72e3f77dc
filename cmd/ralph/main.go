// Ralph runs a coding agent in a loop until the work is really done.
package main

import (
	"os"

	"ralph/cmd/ralph/internal/cli"
	_ "ralph/cmd/ralph/internal/heap"
)

// version is set by the linker.
var version = "dev"

func main() { os.Exit(cli.Main(version, nil)) }
