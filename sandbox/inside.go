package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/control"
)

// LoopCommand is the hidden subcommand of `ralph sandbox` that must run a loop with an [Inside].
const LoopCommand = "loop"

// logChunkSize is how much of a run file goes in one message.
const logChunkSize = 1 << 20

// Inside is the sandbox's end of the relay.
type Inside struct {
	orders *json.Decoder
	// acks is closed when the host has gone.
	acks chan struct{}
	stop func()

	writing sync.Mutex
	out     *json.Encoder

	// flushing guards the order of parcels, and what follows.
	flushing sync.Mutex
	mirror   *control.Mirror
	clone    bool
	logged   map[string]int64
	failure  error
}

// NewInside returns the end of a relay that runs on stdin and stdout.
func NewInside(stdin io.Reader, stdout io.Writer) *Inside {
	return &Inside{orders: json.NewDecoder(stdin), out: json.NewEncoder(stdout), acks: make(chan struct{}, 1), logged: map[string]int64{}}
}

// TakeOver decodes the host's job into job, and returns the loop with the right
// to drive it. Stop is called when the host asks for an interruption, or is gone.
func (in *Inside) TakeOver(ctx context.Context, p *control.Project, job any, stop func()) (*control.Loop, error) {
	var first handover
	if in.orders.Decode(&first) != nil || json.Unmarshal(first.Job, job) != nil || len(first.History.Events) == 0 {
		return nil, loop.Problemf("this command is for ralph's own use").Fix("run `ralph run --sandbox`")
	}
	l, mirror, err := p.TakeOver(ctx, first.History, first.Clone, first.Crashed)
	if err != nil {
		return nil, fmt.Errorf("take the loop over: %w", err)
	}
	in.mirror, in.clone, in.stop = mirror, first.Clone, stop
	go in.obey(ctx, l)
	go func() {
		// The agent's tools append events from processes of their own.
		for ctx.Err() == nil {
			changed := p.Changed()
			in.Flush()
			<-changed
		}
	}()
	return l, nil
}

func (in *Inside) obey(ctx context.Context, l *control.Loop) {
	defer close(in.acks)
	defer in.stop()
	// Receiving a parcel calls Flush, which may wait for an ack that only this goroutine can read.
	previous := make(chan struct{})
	close(previous)
	for {
		var o order
		switch err := in.orders.Decode(&o); {
		case err != nil:
			return
		case o.Ack:
			in.acks <- struct{}{}
		case o.Interrupt:
			in.stop()
		case o.Parcel != nil:
			before, done := previous, make(chan struct{})
			previous = done
			go func() {
				defer close(done)
				<-before
				if err := in.mirror.Receive(ctx, *o.Parcel); err != nil {
					l.Note(loop.Note{Text: "A request from the host was lost: " + err.Error(), Warning: true})
				}
			}()
		}
	}
}

// KeepPreTool is [control.Mirror.KeepPreTool].
func (in *Inside) KeepPreTool(hooks config.Hooks) error { return in.mirror.KeepPreTool(hooks) }

// Agent passes on what an agent does.
func (in *Inside) Agent(worker int, event agent.Event) {
	if data, _ := json.Marshal(event); len(data) < maxAgentMessage/2 {
		in.send(message{Agent: &agentMessage{worker, event}})
	}
}

// Close sends what the loop's last scripts wrote. It returns what kept events from the host, if anything did.
func (in *Inside) Close() error {
	in.Flush()
	in.flushing.Lock()
	defer in.flushing.Unlock()
	in.sendLogs()
	return in.failure
}

func (in *Inside) send(m message) {
	in.writing.Lock()
	defer in.writing.Unlock()
	if in.out.Encode(m) != nil {
		in.stop()
	}
}

// Flush returns once the host has recorded every event so far, with the work that they name.
func (in *Inside) Flush() {
	in.flushing.Lock()
	defer in.flushing.Unlock()
	if in.mirror == nil || in.failure != nil {
		return
	}
	var parcel control.Parcel
	if parcel, in.failure = in.mirror.Outgoing(); in.failure != nil {
		in.stop() // work that the host cannot learn of must not go on
	} else if len(parcel.Events) > 0 {
		in.sendLogs()
		in.send(message{Parcel: &parcel})
		<-in.acks
	}
}

// sendLogs sends what the run files have gained. In a shared work tree the host has them already.
func (in *Inside) sendLogs() {
	if !in.clone {
		return
	}
	root, err := in.mirror.RunDir()
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && isLog(name) {
			if info, err := entry.Info(); err == nil && info.Size() > in.logged[name] {
				in.sendLog(root, name)
			}
		}
		return nil
	})
}

func (in *Inside) sendLog(root *os.Root, name string) {
	file, err := root.Open(name)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	for buffer := make([]byte, logChunkSize); err == nil && in.logged[name] < maxLogs; {
		var n int
		if n, err = file.ReadAt(buffer, in.logged[name]); n > 0 {
			in.send(message{Log: &logChunk{name, in.logged[name], buffer[:n]}})
			in.logged[name] += int64(n)
		}
	}
}
