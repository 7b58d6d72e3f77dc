package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
)

// addTraffic adds a sandbox's network traffic to the report's totals for each host. A host that was refused has one
// total for each reason of refusal.
func (b *builder) addTraffic(traffic []loop.HostUse) {
	if b.hostPlaces == nil {
		b.hostPlaces = map[[2]string]int{}
	}
	for _, use := range traffic {
		if use.Allow != "" {
			// The sandbox refused this host, and the report's list of hosts says how to allow it. So any warning that
			// gives the same advice is removed from the report.
			repeats := func(warning string) bool { return strings.HasSuffix(warning, use.Allow) }
			b.Warnings = slices.DeleteFunc(b.Warnings, repeats)
		}
		key := [2]string{use.Host, use.Refused}
		if place, known := b.hostPlaces[key]; known {
			b.Hosts[place].Sent += use.Sent
			b.Hosts[place].Counted += use.Counted
		} else {
			b.hostPlaces[key] = len(b.Hosts)
			b.Hosts = append(b.Hosts, use)
		}
	}
}

// refusedHosts lists the hosts that the sandbox refused. Those that a flag would allow come first.
func (r Report) refusedHosts() Section {
	var allowable, others []loop.HostUse
	for _, use := range r.Hosts {
		if use.Allow != "" {
			allowable = append(allowable, use)
		} else if use.Refused != "" {
			others = append(others, use)
		}
	}
	tone := Neutral
	if len(allowable) > 0 {
		tone = Doubt
	}
	return section("Refused by the sandbox", tone, append(allowable, others...), func(use loop.HostUse) Item {
		if use.Allow == "" {
			return item(use.Host, use.Refused, "")
		}
		return item(use.Host, use.Refused+"; `"+use.Allow+"` allows it", "")
	})
}

// reachedHosts lists the hosts that the sandbox reached. Those that were sent the most data come first.
func (r Report) reachedHosts() Section {
	reached := slices.DeleteFunc(slices.Clone(r.Hosts), func(use loop.HostUse) bool { return use.Refused != "" })
	slices.SortStableFunc(reached, func(a, b loop.HostUse) int { return cmp.Compare(b.Sent, a.Sent) })
	return section("Reached from the sandbox", Neutral, reached, func(use loop.HostUse) Item {
		return item(use.Host, "sent "+size(use.Sent), "")
	})
}

func size(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return loop.Plural(int(bytes), "byte")
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
