package secret

import (
	"bytes"
	"strings"
	"sync"
)

// format is the shape of one vendor's tokens: a prefix, and then a random body.
type format struct {
	kind string
	// prefixes holds the possible prefixes, separated by spaces. If a token begins with the prefixes of two formats,
	// the format that is listed first is used.
	prefixes string
	// extra lists the characters, besides letters and digits, that a token may have after its prefix.
	extra string
	// min and max limit the length of the token's body, which is the part after the prefix.
	min, max int
}

func (f format) allowsInBody(b byte) bool {
	return isAlphanumeric(b) || strings.IndexByte(f.extra, b) >= 0
}

// GoogleAPIKey is the [Match.Kind] of a Google API key. A Firebase app is meant to publish such a key.
const GoogleAPIKey = "a Google API key"

// maxToken is the longest body that is recognised for a token whose length the vendor does not fix.
const maxToken = 2048

// formats lists the tokens that can be recognised by their prefix. Most limits on length are generous, because vendors
// make their tokens longer over time.
func formats() []format {
	return []format{
		{"an Anthropic key", "sk-ant-", "-_", 20, maxToken},
		{"an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", "-_", 20, maxToken},
		{"an OpenRouter key", "sk-or-v1-", "", 32, maxToken},
		{"an API key", "sk-", "", 32, 64},
		{"a Groq key", "gsk_", "", 48, 64},
		{"an xAI key", "xai-", "", 64, 128},
		{"a Perplexity key", "pplx-", "", 40, 64},
		{"a Hugging Face token", "hf_", "", 34, 40},
		{"a Replicate token", "r8_", "", 37, 40},
		{"a LangSmith key", "lsv2_pt_ lsv2_sk_", "_", 32, 64},
		{"a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", "", 30, 255},
		{"a GitHub token", "github_pat_", "_", 40, 255},
		{"a GitLab token", "glpat- gldt- glrt- glptt- gloas-", "-_", 20, 255},
		{"an Atlassian token", "ATATT3", "-_", 100, maxToken},
		{"an npm token", "npm_", "", 36, 40},
		{"a PyPI token", "pypi-AgE", "-_", 50, maxToken},
		{"a RubyGems key", "rubygems_", "", 48, 48},
		{"a Docker Hub token", "dckr_pat_ dckr_oat_", "-_", 24, 64},
		{"an AWS access key", "AKIA ASIA", "", 16, 16},
		{GoogleAPIKey, "AIza", "-_", 35, 35},
		{"a Google OAuth secret", "GOCSPX-", "-_", 24, 40},
		{"a Google access token", "ya29.", "-_.", 60, maxToken},
		{"a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "", 64, 64},
		{"a Databricks token", "dapi", "", 32, 32},
		{"a Netlify token", "nfp_", "", 36, 64},
		{"a Supabase key", "sbp_ sb_secret_", "-_", 30, 64},
		{"a PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", "-_", 32, 64},
		{"a Vault token", "hvs. hvb.", "-_", 24, maxToken},
		{"a Doppler token", "dp.pt. dp.st. dp.sa.", "-_.", 40, 128},
		{"a 1Password token", "ops_eyJ", "-_", 100, maxToken},
		{"a Tailscale key", "tskey-", "-", 30, 128},
		{"an age key", "AGE-SECRET-KEY-1", "", 58, 58},
		{"a Stripe key", "sk_live_ rk_live_ sk_test_ rk_test_", "", 20, 255},
		{"a webhook's signing secret", "whsec_", "+/", 32, 128},
		{"a Shopify token", "shpat_ shpca_ shppa_ shpss_", "", 32, 32},
		{"a Square token", "sq0atp- sq0csp-", "-_", 22, 64},
		{"a Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", "-", 24, 255},
		{"a Slack webhook", "hooks.slack.com/services/", "/", 40, 128},
		{"a Discord webhook", "discord.com/api/webhooks/", "-_/", 80, 128},
		{"a SendGrid key", "SG.", "-_.", 66, 66},
		{"a Linear key", "lin_api_", "", 40, 40},
		{"a Notion token", "ntn_", "", 40, 64},
		{"a Figma token", "figd_", "-_", 40, 64},
		{"a Postman key", "PMAK-", "-", 59, 59},
		{"a Sentry token", "sntrys_ sntryu_", "+/_", 60, maxToken},
		{"a Grafana token", "glsa_ glc_", "+/_", 40, maxToken},
	}
}

// minToken is the length of the shortest token, with its prefix.
const minToken = 20

// tokenTable holds the token formats, arranged for a fast search.
type tokenTable struct {
	// inToken is true for each byte that can occur in a token, and inWord is true for the letters and digits.
	inToken, inWord [256]bool
	// byFirst holds one copy of a format for each of its prefixes, indexed by the first byte of the prefix.
	byFirst [256][]format
}

var tokens = sync.OnceValue(func() *tokenTable {
	t := new(tokenTable)
	for b := range t.inToken {
		t.inWord[b] = isAlphanumeric(byte(b))
		t.inToken[b] = t.inWord[b] || strings.ContainsRune("-_./+", rune(b))
	}
	for _, f := range formats() {
		for prefix := range strings.FieldsSeq(f.prefixes) {
			f.prefixes = prefix
			t.byFirst[prefix[0]] = append(t.byFirst[prefix[0]], f)
		}
	}
	return t
})

func isAlphanumeric(b byte) bool { return b|0x20-'a' < 26 || b-'0' < 10 }

// findTokens finds vendors' tokens in text. It examines only the runs of token characters that are long enough to hold
// a token, and jumps over most other bytes.
func findTokens(text []byte) []Match {
	var found []Match
	t := tokens()
	for start := 0; start+minToken <= len(text); {
		// A token has at least minToken bytes, so that many bytes from `start` are checked, backwards. If one of them
		// cannot occur in a token, the search jumps past that byte.
		last := start + minToken - 1
		for last >= start && t.inToken[text[last]] {
			last--
		}
		if last >= start {
			start = last + 1
			continue
		}

		// This loop looks for tokens in one run of token characters. A token may begin only at the start of a word, or
		// right after an escape sequence such as a colour code.
		for first := start; start < len(text) && t.inToken[text[start]]; start++ {
			if start > first && t.inWord[text[start-1]] && (start > first+maxEscape || !followsEscape(text[:start])) {
				continue
			}
			if match, ok := t.tokenAt(text, start); ok {
				found = append(found, match)
				start = match.End - 1
			}
		}
	}
	return found
}

// maxEscape is the most letters and digits that an escape sequence may put right before a token. For example, the
// colour code ESC[31m puts three there.
const maxEscape = 4

// followsEscape reports whether text ends with an escape such as \n, or with a terminal's colour code.
func followsEscape(text []byte) bool {
	rest, last := text[:len(text)-1], text[len(text)-1]
	if last == 'm' && bytes.HasSuffix(bytes.TrimRight(rest, digits+";"), []byte("[")) {
		return true
	}
	return bytes.HasSuffix(rest, []byte(`\`))
}

// tokenAt returns the vendor's token that begins at the offset `start` in `text`. It reports false if no token begins
// there, or if the token looks made up or looks like a part of some base64 data.
func (t *tokenTable) tokenAt(text []byte, start int) (Match, bool) {
	for _, f := range t.byFirst[text[start]] {
		if !hasPrefix(text[start:], f.prefixes) {
			continue
		}
		first := start + len(f.prefixes)
		end := first
		for end < len(text) && end-first <= f.max && f.allowsInBody(text[end]) {
			end++
		}
		body := strings.TrimRight(string(text[first:end]), ".")
		fits := len(body) >= f.min && len(body) <= f.max
		// A match is ignored if it looks like a part of some base64 data. A prefix of four letters, such as AKIA, can
		// occur there by chance after a slash or a plus sign.
		isChance := len(f.prefixes) == 4 && isAlphanumeric(f.prefixes[3]) && start > 0 && isInBase64(text, start, end)
		return Match{Start: start, End: first + len(body), Kind: f.kind}, fits && !isChance && !isFake(body)
	}
	return Match{}, false
}

// isInBase64 reports whether text[start:end] looks like a part of longer base64 data. That is so if a slash or a plus
// sign comes before it, and either such a sign or the end of the text comes after it.
func isInBase64(text []byte, start, end int) bool {
	isSign := func(b byte) bool { return b == '+' || b == '/' }
	return isSign(text[start-1]) && (end == len(text) || isSign(text[end]))
}

// isFake reports whether a token's body is plainly made up, like the tokens in documentation and tests.
func isFake(body string) bool {
	const placeholders = "example sample dummy fake mock test your placeholder redacted secret token invalid here xxxxx"
	for word := range strings.FieldsSeq(placeholders) {
		upper := strings.ToUpper(word)
		if strings.Contains(body, word) || strings.Contains(body, upper) || strings.Contains(body, upper[:1]+word[1:]) {
			return true
		}
	}
	return !looksRandom(body) || isPatterned(strings.ToLower(body))
}

// isPatterned reports whether most of text repeats a character or counts up, as 000000 and a1b2c3 do.
func isPatterned(text string) bool {
	predictable := 0
	distinct := map[byte]bool{}
	for i := range len(text) {
		distinct[text[i]] = true
		if i > 0 && text[i]-text[i-1] <= 1 || i > 1 && text[i]-text[i-2] == 1 {
			predictable++
		}
	}
	return len(distinct) <= 5 || predictable*5 > len(text)*3
}
