package report_test

import (
	"testing"

	"ralph/loop/report"
)

func TestPublicWordsHaveNoEffectAndNoLocalPath(t *testing.T) {
	public := report.NewPublic(
		[]string{"/home/u/my shop"}, []string{"/state"}, []string{"/home/u", "", "/"})
	for words, want := range map[string]string{
		"Ask @owner and (@team/all)":                     "Ask @\u200bowner and (@\u200bteam/all)",
		"`@bot merge`":                                   "`@\u200bbot merge`",
		"Mail a@example.invalid about left-pad@1":        "Mail a@example.invalid about left-pad@1",
		"Fixes #7, closes: team/shop#8":                  `Fixes issue \#7, closes: issue team/shop\#8`,
		"RESOLVED\nGH-9":                                 "RESOLVED issue GH-9",
		"fix https://example.invalid/a/b/issues/3":       "fix issue https://example.invalid/a/b/issues/3",
		"**Fixes** #7":                                   `\*\*Fixes\*\* issue \#7`,
		"The prefix #7 is fixed width":                   `The prefix \#7 is fixed width`,
		"&#64;owner <img src=x> ![a](b) <!-- /ralph -->": `\&\#64;owner \<img src=x> !\[a](b) \<!-- /ralph -->`,
		"See /home/u/my shop/a.go:3 in /home/u/my shop.": "See a.go:3 in ..",
		"(file:///state/loops/l/workspaces/1/tree/s/b)":  "(b)",
		"Read /home/u/notes/plan.md and /usr/bin/env":    "Read …/plan.md and /usr/bin/env",
		"GET /api/home/u/x":                              "GET /api/home/u/x",
	} {
		if got := public.Remark(words); got != want {
			t.Errorf("Remark(%q) = %q, want %q", words, got, want)
		}
	}
}
