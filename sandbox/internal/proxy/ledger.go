package proxy

import (
	"hash/maphash"
	"sync"

	"ralph/loop"
)

const (
	// maxRefusals is the most distinct refusals that the ledger records. Otherwise a container could flood the journal
	// and the user's screen by asking for one host after another.
	maxRefusals = 100
	// MaxCounted is how many bytes of URLs, headers and bodies a loop may send to package hosts.
	MaxCounted = 2 << 20
	// repeatCost is how many bytes are charged against MaxCounted for a URL, header value or body that was sent before.
	// It is not zero, because the choice of what to repeat can still leak information.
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

// Continue restores a resumed loop's count of the bytes that it has sent to package hosts, so that [MaxCounted] applies
// to the whole loop.
func (l *Ledger) Continue(earlier []loop.HostUse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, use := range earlier {
		l.counted += use.Counted
	}
}

// entry returns the record for a key, and creates it if necessary. The pointer is valid only while the caller holds the
// lock.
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

// refused records a denial. It reports whether this is the first denial for that target and reason, and returns false
// once maxRefusals is reached.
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

// spend adds the size of a request to the loop's total of bytes sent to package hosts. If the total would pass
// MaxCounted, spend adds nothing and returns false.
//
// The parameter `parts` holds the request's URL, header values and body. A part that was sent before counts as only
// repeatCost bytes, so that every worker can install the same packages.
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
