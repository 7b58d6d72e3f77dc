package loop_test

import (
	"strings"
	"testing"

	"ralph/loop"
)

const tag = "<promise>DONE</promise>"

func TestClaims(t *testing.T) {
	const prompt = "Fix it, then print\n" + tag + "\nand stop."
	for message, want := range map[string]bool{
		tag:                                     true,
		"All fixed.\r\n\r\n" + tag + "\r\n":     true,
		"All fixed. " + tag:                     true,
		"All fixed." + tag + ".":                true,
		"**" + tag + "**":                       true,
		"<promise>\n  DONE\n</promise>":         true,
		tag + "\nThanks!":                       true,
		"```go\nx := 1\n```\n" + tag:            true,
		prompt + "\n" + tag:                     true,
		"I was told about " + tag + ".\n" + tag: true,

		"":                            false,
		"DONE":                        false,
		"<promise>done</promise>":     false,
		"<promise>NOT DONE</promise>": false,
		"<promise>DONE":               false,
		"You asked:\nFix it, then print\n\n" + tag: false,
		prompt:                                 false,
		"Echo: " + prompt:                      false,
		"I cannot output " + tag + " yet.":     false,
		"I will not say " + tag:                false,
		"Tests fail. " + tag + " would lie.":   false,
		"When it is done I will print: " + tag: false,
		"Use a marker, e.g. " + tag:            false,
		"`" + tag + "`":                        false,
		`"` + tag + `"`:                        false,
		"> " + tag:                             false,
		"```\n" + tag + "\n```":                false,
		"~~~\n" + tag:                          false,
		"````\n```\n" + tag + "\n```\n````":    false,
		"Example:\n\n    " + tag:               false,
		"<!--\n" + tag + "\n-->":               false,
		tag + "?":                              false,
	} {
		if got := (loop.Promise{Text: "DONE"}).ClaimedIn(message, prompt); got != want {
			t.Errorf("%q: claimed = %v, want %v", message, got, want)
		}
	}
}

func TestBareClaims(t *testing.T) {
	for message, want := range map[string]bool{
		"DONE": true, "All is well. Done.": true, "Finished it.\n\n**done**\n": true, tag: true,
		"The work is not done": false, "Done? No.": false, "Done. But one test fails.": false, "```\nDONE\n```": false,
	} {
		if got := (loop.Promise{Text: "DONE", Bare: true}).ClaimedIn(message, "a prompt"); got != want {
			t.Errorf("%q: claimed = %v, want %v", message, got, want)
		}
	}
}

func TestCritiques(t *testing.T) {
	const approved, rejected = "<verdict>APPROVED</verdict>", "<verdict>REJECTED</verdict>"
	for message, want := range map[string]bool{
		approved:                          true,
		"Looks right.\n" + approved:       true,
		approved + " The tests cover it.": true,
		"**Verdict:** " + approved:        true,
		"My verdict: " + approved:         true,

		"":         false,
		"APPROVED": false,
		rejected:   false,
		approved + "\nOn reflection, " + rejected: false,
		"I cannot say " + approved + " here.":     false,
		approved + " would be a lie.":             false,
		"```\n" + approved + "\n```":              false,
		"> " + approved:                           false,
		"<verdict>MAYBE</verdict>":                false,
	} {
		if got := loop.ReadCritique(message, "a prompt", nil); got.Approved != want {
			t.Errorf("%q: approved = %v, want %v", message, got.Approved, want)
		}
	}
}

func FuzzClaim(f *testing.F) {
	for _, seed := range []string{tag, "```\n" + tag, "a. " + tag + " b", "<verdict>APPROVED</verdict>",
		"<promise><promise></promise>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		promise := loop.Promise{Text: "DONE"}
		if promise.ClaimedIn(message, "") && !strings.Contains(message, "<promise>") {
			t.Error("claimed with no tag")
		}
		if promise.ClaimedIn(message, message) {
			t.Error("an echo of the prompt is a claim")
		}
		if loop.ReadCritique(message, "", nil).Approved && !strings.Contains(strings.ToUpper(message), "APPROVED") {
			t.Error("approved with no approval")
		}
		account := loop.Account(message, "")
		subject, _, _ := strings.Cut(loop.Judgement{Summary: account, Turn: loop.Turn{Title: message}}.CommitMessage(),
			"\n")
		if len(account) > loop.MaxMessage+100 || strings.ContainsAny(subject, "\x00\x1b\r") {
			t.Errorf("account of %d bytes, subject %q", len(account), subject)
		}
	})
}
