package control

import (
	"context"

	"ralph/loop"
)

// MakeWayFor ends a live loop that has no runner, if it is in the way of a loop with this contract. Nothing is undone.
// A new loop on the same goal inherits the tasks that the ended loop had set aside.
func (p *Project) MakeWayFor(ctx context.Context, contract loop.Contract) error {
	return p.withStartLock(ctx, false, func() error { return replaceRunnerless(ctx, p, contract) })
}
