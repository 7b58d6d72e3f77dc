package control

import (
	"context"

	"ralph/loop"
)

// MakeWayFor ends the live loop without a runner that is in the way of one with that contract. Nothing is undone, and
// a loop on the same goal then starts with what the ended one had set aside.
func (p *Project) MakeWayFor(ctx context.Context, contract loop.Contract) error {
	return p.withStartLock(ctx, false, func() error { return replaceRunnerless(ctx, p, contract) })
}
