package agent

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"ralph/loop/lazy"
)

var (
	// resetClock matches a time of day with an optional date and zone, as in "resets 9:29am (UTC)" and
	// "try again at Jan 5th, 2027 3:54 PM".
	resetClock = lazy.Regexp(`(?i)(?:resets?|try again)(?: at| on)? ` +
		`(?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,?(?: (\d{4}),?)?(?: at)? )?` +
		`(\d\d?)(?::(\d\d))? ?([ap]m)(?: \(([\w/+-]+)\))?`)
	// resetDelay matches a waiting time, as in "retry in 41.5s" and "try again in 2 hours 5 minutes".
	resetDelay = lazy.Regexp(`(?i)(?:resets?|try again|retry|retrying) (?:in|after) ` +
		`((?:[\d.]+ ?[a-z]+,? ?(?:and )?)+)`)
	// delayPart matches one number of a waiting time, with the start of its unit.
	delayPart = lazy.Regexp(`([\d.]+) ?(ms|milli|[dhms])`)
)

// resetTime returns the time at which a rate limit ends, as the limit's notice states it. A time with no zone is taken
// as local. The result is zero if the notice names no time in the future.
func resetTime(notice string, now time.Time) time.Time {
	var at time.Time
	if m := resetDelay().FindStringSubmatch(notice); m != nil {
		at = now.Add(parseDelay(strings.ToLower(m[1])))
	} else if m := resetClock().FindStringSubmatch(notice); m != nil {
		clock := m[4] + ":" + cmp.Or(m[5], "00") + strings.ToUpper(m[6])
		at = statedTime{month: m[1], day: m[2], year: m[3], clock: clock, zone: m[7]}.resolve(now)
	}
	if !at.After(now) {
		return time.Time{}
	}
	return at
}

func parseDelay(words string) time.Duration {
	units := map[string]time.Duration{
		"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second,
		"ms": time.Millisecond, "milli": time.Millisecond,
	}
	var total time.Duration
	for _, part := range delayPart().FindAllStringSubmatch(words, -1) {
		n, _ := strconv.ParseFloat(part[1], 64)
		total += time.Duration(n * float64(units[part[2]]))
	}
	return total
}

// statedTime is a time as the notice of a rate limit states it. The field clock holds a time of day such as "3:04PM".
// Every other field may be empty.
type statedTime struct{ month, day, year, clock, zone string }

// resolve returns the stated time, and takes any missing date, year or zone from `now`. It returns zero if the time or
// its zone is not valid.
func (s statedTime) resolve(now time.Time) time.Time {
	if s.zone != "" {
		location, err := time.LoadLocation(s.zone)
		if err != nil {
			return time.Time{}
		}
		now = now.In(location)
	}
	date := now.Format("Jan 2")
	if s.month != "" {
		date = s.month + " " + s.day
	}
	year := cmp.Or(s.year, now.Format("2006"))
	at, err := time.ParseInLocation("Jan 2 2006 3:04PM", date+" "+year+" "+s.clock, now.Location())
	if err != nil {
		return time.Time{}
	}

	// A rate-limit notice may leave out the date or the year. If the stated time then lies well in the past, the notice
	// must mean the next day or the next year. A time that has only just passed is kept, because notices omit the
	// seconds and clocks differ a little.
	switch past := now.Sub(at); {
	case s.month == "" && past > time.Hour:
		return at.AddDate(0, 0, 1)
	case s.year == "" && past > 300*24*time.Hour:
		return at.AddDate(1, 0, 0)
	}
	return at
}
