package proxy

import (
	"hash/maphash"
	"sync"

	"ralph/loop"
)

const (
	// maxRefusals bounds what a container can make the host record and say, by asking for one host after another.
	maxRefusals = 100
	// MaxCounted is how much a loop may send to package hosts.
	MaxCounted = 2 << 20
	// repeatCost is what a part of a request counts that was sent before. Its choice still says something.
	repeatCost = 1
)

// Ledger records the traffic of all the containers of a loop. Its zero value is ready.
type Ledger struct {
	mu       sync.Mutex
	uses     []loop.HostUse
	places   map[ledgerKey]int
	refusals map[ledgerKey]bool
	counted  int64
	seed     maphash.Seed
	seen     map[uint64]bool
}

type ledgerKey struct{ host, refused string }

// Take returns what was recorded since the last call.
func (l *Ledger) Take() []loop.HostUse {
	l.mu.Lock()
	defer l.mu.Unlock()
	uses := l.uses
	l.uses, l.places = nil, nil
	return uses
}

// Continue counts what the loop's earlier runs sent to package hosts.
func (l *Ledger) Continue(earlier []loop.HostUse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, use := range earlier {
		l.counted += use.Counted
	}
}

// entry returns a record, which is good while the caller holds the lock.
func (l *Ledger) entry(key ledgerKey) *loop.HostUse {
	if l.places == nil {
		l.places = map[ledgerKey]int{}
	}
	if _, ok := l.places[key]; !ok {
		l.places[key] = len(l.uses)
		l.uses = append(l.uses, loop.HostUse{Host: key.host, Refused: key.refused})
	}
	return &l.uses[l.places[key]]
}

func (l *Ledger) sent(to Rule, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entry(ledgerKey{host: to.String()}).Sent += int64(bytes)
}

// refused records a denial, and reports whether it is news.
func (l *Ledger) refused(d *Denial) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := ledgerKey{d.Target, d.Why}
	known := l.refusals[key]
	if !known && len(l.refusals) >= maxRefusals {
		l.entry(ledgerKey{"other hosts", "too many to list"})
		return false
	}
	if l.refusals == nil {
		l.refusals = map[ledgerKey]bool{}
	}
	l.refusals[key] = true
	l.entry(key).Allow = d.Flag()
	return !known
}

// spend counts the parts of a request to a package host, and reports whether the loop may still send them.
// What was sent before counts next to nothing, so that every worker can install the same packages.
func (l *Ledger) spend(to Rule, parts []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen == nil {
		l.seed, l.seen = maphash.MakeSeed(), map[uint64]bool{}
	}
	var cost int64
	for _, part := range parts {
		cost += repeatCost
		if !l.seen[maphash.String(l.seed, part)] {
			cost += int64(len(part))
		}
	}
	if l.counted+cost > MaxCounted {
		return false
	}
	for _, part := range parts {
		l.seen[maphash.String(l.seed, part)] = true
	}
	l.counted += cost
	l.entry(ledgerKey{host: to.String()}).Counted += cost
	return true
}
