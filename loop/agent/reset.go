package agent

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	// As in "resets 9:29am (UTC)" and "try again at Jan 5th, 2027 3:54 PM".
	resetClock = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:resets?|try again)(?: at| on)? ` +
			`(?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,?(?: (\d{4}),?)?(?: at)? )?` +
			`(\d\d?)(?::(\d\d))? ?([ap]m)(?: \(([\w/+-]+)\))?`)
	})
	// As in "retry in 41.5s" and "try again in 2 hours 5 minutes".
	resetDelay = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:resets?|try again|retry|retrying) (?:in|after) ((?:[\d.]+ ?[a-z]+,? ?(?:and )?)+)`)
	})
	delayPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\d.]+) ?(ms|milli|[dhms])`) })
)

// resetTime reads from a limit notice when the limit ends. A time with no zone
// is local. It is zero if the notice names no time that is still to come.
func resetTime(notice string, now time.Time) time.Time {
	var at time.Time
	if m := resetDelay().FindStringSubmatch(notice); m != nil {
		at = now.Add(delay(strings.ToLower(m[1])))
	} else if m := resetClock().FindStringSubmatch(notice); m != nil {
		at = clockTime(m[1], m[2], m[3], m[4]+":"+cmp.Or(m[5], "00")+strings.ToUpper(m[6]), m[7], now)
	}
	if !at.After(now) {
		return time.Time{}
	}
	return at
}

func delay(words string) time.Duration {
	units := map[string]time.Duration{
		"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second, "ms": time.Millisecond, "milli": time.Millisecond,
	}
	var total time.Duration
	for _, part := range delayPart().FindAllStringSubmatch(words, -1) {
		n, _ := strconv.ParseFloat(part[1], 64)
		total += time.Duration(n * float64(units[part[2]]))
	}
	return total
}

func clockTime(month, day, year, clock, zone string, now time.Time) time.Time {
	if zone != "" {
		location, err := time.LoadLocation(zone)
		if err != nil {
			return time.Time{}
		}
		now = now.In(location)
	}
	date := now.Format("Jan 2")
	if month != "" {
		date = month + " " + day
	}
	at, err := time.ParseInLocation("Jan 2 2006 3:04PM", date+" "+cmp.Or(year, now.Format("2006"))+" "+clock, now.Location())
	// Notices drop the seconds and clocks differ, so a time that has just passed does not mean the next one.
	switch past := now.Sub(at); {
	case err != nil:
		return time.Time{}
	case month == "" && past > time.Hour:
		return at.AddDate(0, 0, 1)
	case year == "" && past > 300*24*time.Hour:
		return at.AddDate(1, 0, 0)
	}
	return at
}
