//go:build unix

// Bench times each of ralph's features beside its floor, which is the least that a shell script could do for the same
// result. With -trust, it tries to fool ralph instead. It prints a Markdown table. docs/performance.md gives the
// method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	// programs holds the path of each program that a flag has named. These are ralph and the programs that it is
	// compared with.
	programs map[string]string
	pick     *regexp.Regexp
	rounds   int
	patience time.Duration
	engine   string
	trust    bool
	keep     bool
	source   source
	// env is added to the environment of every command.
	env []string
}

func main() {
	o := options{programs: map[string]string{}, pick: regexp.MustCompile(""), engine: os.Getenv("RALPH_TEST_ENGINE")}
	for _, name := range []string{ralph.name, ralphCLI.name, ralphex.name, ralphy.name, devcontainer} {
		flag.Func(name, "`path` of the "+name+" program", func(path string) (err error) {
			if path, err = filepath.Abs(path); err == nil {
				o.programs[name], err = exec.LookPath(path)
			}
			return err
		})
	}
	flag.Func("run", "only the rows, checks or commits that match this `regexp`", func(pattern string) (err error) {
		o.pick, err = regexp.Compile("^(?:" + pattern + ")$")
		return err
	})
	flag.IntVar(&o.rounds, "rounds", 0, "samples of each side (default: the row's own number)")
	flag.BoolVar(&o.trust, "trust", false, "run the trust checks")
	flag.DurationVar(&o.patience, "patience", 20*time.Second, "how long a trust check waits for a runner")
	flag.BoolVar(&o.keep, "keep", false, "keep the temporary folder, with each project's last output")
	flag.StringVar(&o.source.dir, "replay", "", "replay the history of the repository in this `folder`")
	flag.IntVar(&o.source.commits, "commits", 100, "how many green commits to replay")
	flag.StringVar(&o.source.gate, "gate", "",
		"the `command` that tests a replayed commit (default: what ralph detects)")
	flag.StringVar(&o.source.setup, "setup", ":", "the `command` that installs a replayed commit's dependencies")
	flag.Func("env", "add `NAME=VALUE` to the environment of every command (repeatable)", func(entry string) error {
		o.env = append(o.env, entry)
		return nil
	})
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; pick rows with -run", flag.Arg(0))
	case o.programs[ralph.name] == "":
		return errors.New("no program to measure; pass -ralph bin/ralph, as `make bench` does")
	case o.programs[ralphCLI.name]+o.programs[ralphex.name]+o.programs[ralphy.name] != "" &&
		runtime.GOOS == "linux" && online():
		return errors.New("other runners are run only with no network; put `unshare -rn` before the command")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	l, err := newLab(ctx, o)
	if err != nil {
		return err
	}
	defer l.close()
	switch {
	case o.source.dir != "":
		return l.replay(os.Stdout)
	case o.trust:
		return l.trust(os.Stdout)
	}
	return l.bench(os.Stdout)
}

func online() bool {
	interfaces, err := net.Interfaces()
	return err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool {
		return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp
	})
}

// machine describes the hardware and how busy it is.
func machine() string {
	const script = `sysctl -n machdep.cpu.brand_string 2>/dev/null || sed -n '/^model name/{s/.*: //p;q;}' /proc/cpuinfo
		git version; uptime | sed 's/.*load averages*: */load /; s/,* [0-9.]*,* [0-9.]*$//'`
	facts, _ := exec.Command("sh", "-c", script).Output() // What cannot be learned is left out.
	return fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(),
		strings.ReplaceAll(strings.TrimSpace(string(facts)), "\n", ", "))
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func tableHead(cells ...string) string {
	return tableRow(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}
