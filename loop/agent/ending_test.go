package agent

import (
	"strings"
	"testing"
	"time"

	"ralph/loop"
)

func TestClassification(t *testing.T) {
	tr, _ := newPlayback("claude", Request{})
	for words, want := range map[string]loop.EndingKind{
		"Your organization has disabled Claude subscription access":                            loop.Denied,
		"This organization has been disabled.":                                                 loop.Denied,
		"OAuth token has expired. Please run /login":                                           loop.Denied,
		"You exceeded your current quota, please check your plan and billing details.":         loop.Denied,
		"You exceeded your current quota. Quota exceeded for metric x. Please retry in 41.5s.": loop.Limited,
		"You've hit your weekly limit · resets Jan 5, 3pm (UTC)":                               loop.Limited,
		"unexpected status 503 Service Unavailable: the authentication service is down":        loop.Outage,
		"getaddrinfo EAI_AGAIN api.example.com":                                                loop.Outage,
		"Invalid value for 'input[3].name'":                                                    loop.Crashed,
		"cannot read line 429 of the file":                                                     loop.Crashed,
	} {
		if got := tr.classifier.classify(0, words); got.Kind != want || got.Detail != words {
			t.Errorf("%q is %+v, want %s", words, got, want)
		}
	}
}

// Each row of testdata/messages.tsv holds an ending, the kind of fix, and an error message of one of the CLIs.
func TestKnownMessages(t *testing.T) {
	tr, _ := newPlayback("claude", Request{})
	fixes := map[string]string{
		"-": "", "account": fixAccount, "credit": fixCredit, "model": fixModel,
		"login": claude().loginFix(), "key": claude().keyFix(),
	}
	for row := range strings.Lines(string(fixture("messages.tsv"))) {
		fields := strings.Split(strings.TrimSpace(row), "\t")
		got := tr.classifier.classify(0, strings.ReplaceAll(fields[2], `\n`, "\n"))
		if got.Kind != loop.EndingKind(fields[0]) || got.Fix != fixes[fields[1]] {
			t.Errorf("%s (%s): %s", got.Kind, got.Fix, row)
		}
	}
}

func TestResetTime(t *testing.T) {
	now := capturedAt.In(time.FixedZone("", -5*3600)) // 02:30 on 2 January
	for notice, want := range map[string]time.Duration{
		"try again at 9:29 AM.":                    6*time.Hour + 59*time.Minute,
		"try again at 12:15 AM.":                   21*time.Hour + 45*time.Minute,
		"try again at Jan 5th, 2027 3:54 PM.":      85*time.Hour + 24*time.Minute,
		"resets 9:29am (UTC)":                      time.Hour + 59*time.Minute,
		"resets 3pm (UTC)":                         7*time.Hour + 30*time.Minute,
		"resets Jan 3 at 7am (UTC)":                23*time.Hour + 30*time.Minute,
		"Please retry in 41.5s.":                   41500 * time.Millisecond,
		"try again in 1m20s":                       80 * time.Second,
		"try again in 2 days 3 hours and 1 minute": 51*time.Hour + time.Minute,
		"Your quota will reset after 4h28m20s.":    4*time.Hour + 28*time.Minute + 20*time.Second,
		"try again in 250ms":                       250 * time.Millisecond,
		"try again at 2:29 AM.":                    0, // A time that has only just passed is not tomorrow's.
		"resets 3pm (Nowhere/Land)":                0,
		"try again later":                          0,
	} {
		if got := resetTime(notice, now); got.IsZero() != (want == 0) || want != 0 && got.Sub(now) != want {
			t.Errorf("%q: in %v, want %v", notice, got.Sub(now), want)
		}
	}
}

func FuzzTexts(f *testing.F) {
	for _, seed := range []string{
		"resets Jan 3 at 7am (UTC)", "retry in 1m2s", `a "b;" && (c 2>&1 | d) \`, "---\ndescription: d\n---\nText",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at := resetTime(text, capturedAt); !at.IsZero() && !at.After(capturedAt) {
			t.Errorf("reset at %v, in the past", at)
		}
		for _, command := range simpleCommands(text) {
			if command == "" {
				t.Error("an empty command, which would allow every one")
			}
		}
		if _, agent, ok := parseCustomAgent(text); ok && agent.Prompt == "" {
			t.Error("an agent with no prompt")
		}
	})
}
