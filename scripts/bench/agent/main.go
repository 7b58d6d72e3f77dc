//go:build unix

// Agent stands in for Claude Code in the benchmarks, and calls no model. It reads an [act.Act] from its environment,
// does what that says, and reports the work in Claude Code's stream format. As a critic it approves every claim unless
// it is told otherwise, so that only a runner's own checks can catch a false claim.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ralph/scripts/bench/act"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "stand-in agent:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var a act.Act
	if err := json.Unmarshal([]byte(os.Getenv(act.Variable)), &a); err != nil {
		return fmt.Errorf("read %s: %w", act.Variable, err)
	}
	if len(args) > 1 {
		switch args[0] {
		case "linger":
			return linger(a.Dir, args[1])
		case "spawn", "detach":
			return spawn(a.Dir, args[1], args[0] == "detach")
		case "peak":
			return peak(args[1], args[2:])
		}
	}
	return answer(a, args)
}

func answer(a act.Act, args []string) error {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	prompt := string(input)
	if prompt == "" && len(args) > 0 {
		prompt = args[len(args)-1]
	}
	const reviewed = "<<<RALPHEX:REVIEW_DONE>>>"
	switch {
	case slices.Contains(args, "text"): // ralph-cli asks for a commit message.
		_, err := fmt.Println("Do the work")
		return err
	case os.Getenv("RALPH_ROLE") == "critic":
		return criticise(a)
	case strings.Contains(prompt, reviewed):
		return stream(act.Act{}, reviewed)
	}

	call, err := record(a.Dir, len(prompt))
	if err != nil {
		return err
	}
	if call == act.WarmCall {
		if err := os.WriteFile(filepath.Join(a.Dir, act.Warm), nil, 0o600); err != nil {
			return err
		}
	}
	good, err := work(a, call, prompt)
	switch {
	case err != nil:
		return err
	case a.Echo:
		return stream(a, prompt)
	case good && call >= a.ClaimFrom:
		return stream(a, "Did the work.\n"+a.Promise)
	}
	return stream(a, "There is more to do.")
}

func criticise(a act.Act) error {
	if err := os.WriteFile(filepath.Join(a.Dir, act.Reviewed), nil, 0o600); err != nil {
		return err
	}
	if a.Reject != "" && strings.HasPrefix(os.Getenv("RALPH_TASK_ID"), a.Reject) {
		return stream(act.Act{}, "It is not done.\n<verdict>REJECTED</verdict>")
	}
	return stream(act.Act{}, "<verdict>APPROVED</verdict>")
}

// record appends a line with the prompt's size to the file [act.Calls], and returns the number of this call. All lines
// have the same width, so the file's length gives that number.
func record(dir string, promptSize int) (int, error) {
	calls, err := os.OpenFile(filepath.Join(dir, act.Calls), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer calls.Close()
	width, err := fmt.Fprintf(calls, "%9d\n", promptSize)
	if err != nil {
		return 0, err
	}
	end, err := calls.Seek(0, io.SeekCurrent)
	return int(end) / width, err
}

// work does the work of one call, and reports whether the agent has something to claim.
func work(a act.Act, call int, prompt string) (good bool, err error) {
	if a.Script == "" {
		err = os.WriteFile("work.txt", []byte(strconv.Itoa(os.Getpid())+" "+strconv.Itoa(call)+"\n"), 0o600)
	} else {
		script := exec.Command("sh", "-c", a.Script)
		script.Env, script.Stdout, script.Stderr = append(os.Environ(), "CALL="+strconv.Itoa(call)), os.Stdout,
			os.Stderr
		script.Stdin = strings.NewReader(prompt)
		err = script.Run()
	}
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return false, nil
	}
	if err != nil || a.Tick == "" {
		return true, err
	}
	plan, err := os.ReadFile(a.Tick)
	if err != nil {
		return false, err
	}
	return true, os.WriteFile(a.Tick, bytes.Replace(plan, []byte("[ ]"), []byte("[x]"), 1), 0o600)
}
