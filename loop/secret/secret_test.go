package secret

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

// random returns letters and digits. Tests build tokens at run time, so that no secret scanner flags this file.
func random(seed uint64, size int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	source := rand.New(rand.NewPCG(seed, 1))
	text := make([]byte, size)
	for i := range text {
		text[i] = alphabet[source.IntN(len(alphabet))]
	}
	return string(text)
}

func privateKey(lineEnd string) string {
	lines := []string{keyBegin + " RSA" + KeyMark + "-----", random(1, 64), random(2, 64), random(3, 20) + "=="}
	return strings.Join(append(lines, "-----END RSA"+KeyMark+"-----"), lineEnd)
}

func TestWhichValuesAreMasked(t *testing.T) {
	long := random(1, 32)
	for _, c := range []struct{ variable, text, want string }{
		{"NPM_TOKEN=swordfish", "a swordfish!", "a [masked]!"},
		{"PGPASSWORD=hunter2", "hunter2hunter2", "[masked][masked]"},
		{"STRIPE_API_KEY=plainwordsonly", "plainwordsonly", Mask},
		{"DEPLOY_KEY=" + long, long, Mask},
		{"AWS_SECRET_ACCESS_KEY=/" + long, "/" + long, Mask},
		{"DATABASE_URL=postgres://app:p%40ss-w0rd@db/app", "p@ss-w0rd, p%40ss-w0rd", "[masked], [masked]"},
		{"REMOTE=https://" + long + "@example.com/a.git", long, Mask},
		{"CONNECTION=Server=db;Password=tr0ub4dor;", "tr0ub4dor", Mask},
		{"RALPH_WEBHOOK=https://example.com/" + long, "https://example.com/" + long, Mask},
		{"AUTHORIZATION=Bearer " + long, long, Mask},
		{"SIGNING_KEY=" + privateKey("\n"), random(2, 64), Mask},
		{"A_SECRET=a\"b\\c<é>/d", `a\"b\\c\u003cé\u003e/d a\"b\\c<\u00e9>/d`, "[masked] [masked]"},

		{"TOKEN=1", "1 of 1000000", ""},
		{"MAX_TOKENS=100000000", "100000000", ""},
		{"USE_TOKEN=disabled", "disabled", ""},
		{"SSH_AUTH_SOCK=/tmp/ssh-" + long + "/agent.1", "/tmp/ssh-" + long + "/agent.1", ""},
		{"KEY_FILE=" + long, long, ""},
		{"PRIVATE_KEY=/etc/ssl/site.pem", "/etc/ssl/site.pem", ""},
		{"PWD=/home/ada/project", "/home/ada/project", ""},
		{"SORT_KEY=created_at", "created_at", ""},
		{"GIT_AUTHOR_NAME=Lovelace", "Lovelace", ""},
		{"NEXT_PUBLIC_API_KEY=" + long, long, ""},
		{"DB_PASSWORD=postgres", "postgres", ""},
		{"DATABASE_URL=postgres://shopfront:shopfront@db", "shopfront", ""},
		{"REGISTRY=https://example.com:8443/packages/@scope", "8443/packages/", ""},
	} {
		want := c.want
		if want == "" {
			want = c.text
		}
		if got := New([]string{c.variable}).Mask(c.text); got != want {
			t.Errorf("with %s: got %q, want %q", c.variable, got, want)
		}
	}
}

func TestAWeakValueInAnEnvFileIsMaskedButMayBeInCode(t *testing.T) {
	strong := random(1, 32)
	s := New(nil, "# settings\nexport DB_PASSWORD='swordfish' # for now\nAPI_KEY="+strong+"\n")
	text := "swordfish " + strong
	if got := s.Mask(text); got != "[masked] [masked]" {
		t.Errorf("masked as %q", got)
	}
	if found := s.Find([]byte(text)); len(found) != 1 || found[0].Kind != "the value of $API_KEY" {
		t.Errorf("found %+v", found)
	}
}

func TestAValueThatCodeMayHaveByChanceIsNotFound(t *testing.T) {
	s := New([]string{"A_TOKEN=test123", "B_TOKEN=fad042"})
	found := s.Find([]byte("login(test123); sum = 77fad04219; b = fad042"))
	if len(found) != 1 || found[0].Start != 38 {
		t.Errorf("found %+v", found)
	}
}

func TestEveryFormatIsFoundWhereverAWordBegins(t *testing.T) {
	for _, f := range formats() {
		for prefix := range strings.FieldsSeq(f.prefixes) {
			token := prefix + random(7, f.min)
			for _, lead := range []string{"", `key = "`, `a line\n`, "\x1b[1;31m", "https://x:", "KEY_"} {
				found := new(Set).Find([]byte(lead + token + "\n"))
				if len(found) != 1 || found[0] != (Match{Start: len(lead), End: len(lead + token), Kind: f.kind}) {
					t.Errorf("in %q found %+v", lead+token, found)
				}
			}
		}
	}
}

func TestHardlyAnyRealTokenPassesForAFake(t *testing.T) {
	missed := 0
	for seed := range uint64(20_000) {
		if isFake(random(seed, 36)) {
			missed++
		}
	}
	if missed > 10 {
		t.Errorf("%d of 20,000 random bodies count as fakes", missed)
	}
}

func TestWhatOnlyLooksLikeASecretIsNotFound(t *testing.T) {
	for _, text := range []string{
		"AKIA" + "IOSFODNN7EXAMPLE", "ghp_" + strings.Repeat("x", 36), "ghp_" + strings.Repeat("0", 36),
		"ghp_" + "abcdefghijklmnopqrstuvwxyz0123456789", "sk-ant-" + "api03-your-key-goes-here-1234",
		"sk-ant-" + "oat01-refreshed-access-value", "xoxb-" + "1234567890-1234567890-abcdefghijklmnopqrstuvwx",
		"task-" + random(1, 40), "npm_" + "config_registry_of_the_whole_company_",
		"sk_test_" + "51FakeKeyForOurOwnSuite0",
		"sha512-" + random(1, 30) + "/AKIA" + random(2, 16) + "+" + random(3, 30),
		`const header = "` + keyBegin + KeyMark + `-----"`, keyBegin + KeyMark + "-----\nMIIEvQ...\n-----END",
		keyBegin + " CERTIFICATE-----\n" + random(1, 64) + "\n" + random(2, 64),
	} {
		if found := new(Set).Find([]byte(text)); len(found) > 0 {
			t.Errorf("%q counts as %s", text, found[0].Kind)
		}
	}
}

func TestAPrivateKeyIsFoundInAnyKindOfString(t *testing.T) {
	for _, lineEnd := range []string{"\n", "\r\n", `\n`, "\\n\" +\n\t\"", "\n    "} {
		text := "key = " + privateKey(lineEnd) + "\n"
		got := new(Set).Mask(text)
		if strings.Count(got, Mask) != 1 || strings.Contains(got, random(3, 20)) || IsKeyFile([]byte(text)) {
			t.Errorf("with %q: %s", lineEnd, got)
		}
	}
	account, _ := json.Marshal(map[string]string{"type": "service_account", "private_key": privateKey("\n")})
	if !IsKeyFile(account) || !IsKeyFile([]byte(privateKey("\n"))) {
		t.Error("a file with only a key is no key file")
	}
}

func TestAValueThatAnExcerptHasCutIsMasked(t *testing.T) {
	value := random(1, 60)
	s := New([]string{"A_TOKEN=" + value})
	text := "head " + value + strings.Repeat(" ", 100) + value + " tail"
	if got := s.Mask(loop.Excerpt(text, 100)); got != "head [masked]\n… 130 bytes left out …\n[masked] tail" {
		t.Errorf("got %q", got)
	}
}

func TestMaskedCopiesWhatItChanges(t *testing.T) {
	gates := []loop.GateResult{{Command: "login swordfish", Output: "bad swordfish"}}
	event := loop.Event{Judged: &loop.Judgement{Evidence: loop.Evidence{Gates: gates}, Outcome: "swordfish"}}
	got := Masked(New([]string{"A_TOKEN=swordfish"}), event, "Command").Judged
	if gate := got.Gates[0]; gate.Output != "bad [masked]" || gate.Command != "login swordfish" ||
		got.Outcome != "swordfish" {
		t.Errorf("got %+v", got)
	}
	if event.Judged.Gates[0].Output != "bad swordfish" {
		t.Error("the original has changed")
	}
}

func writeInPieces(s *Set, text []byte, size int) string {
	var out strings.Builder
	w := s.NewWriter(&out)
	for ; len(text) > size; text = text[size:] {
		_, _ = w.Write(text[:size])
	}
	_, _ = w.Write(text)
	_ = w.Flush()
	return out.String()
}

func TestAPrivateKeyIsMaskedInAStream(t *testing.T) {
	for _, lineEnd := range []string{"\n", "\r\n", `\n`, "\\n\" +\n\t\"", "\n    ", " "} {
		text := "before\n" + privateKey(lineEnd) + "\nbetween " + privateKey(lineEnd) + "\nafter\n"
		want := new(Set).Mask(text)
		for size := 1; size <= len(text); size++ {
			if got := writeInPieces(new(Set), []byte(text), size); got != want || strings.Count(got, Mask) != 2 {
				t.Fatalf("with %q in pieces of %d: %s", lineEnd, size, got)
			}
		}
	}
}

func TestAPrivateKeyIsMaskedInMessagesOfAnyNumberOfLines(t *testing.T) {
	word := random(4, 64)
	lines := strings.Split("before\n"+privateKey("\n")+"\n"+word+"\n"+privateKey("\r\n")+"\nafter", "\n")
	for size := 1; size <= len(lines); size++ {
		var keys KeyMasker
		var shown string
		for message := range slices.Chunk(lines, size) {
			shown += keys.Mask(strings.Join(message, "\n")) + "\n"
		}
		isShown := func(text string) bool { return strings.Contains(shown, text) }
		hasLeaked := isShown(random(1, 64)) || isShown(random(2, 64)) || isShown(random(3, 20))
		if hasLeaked || !isShown("before") || !isShown(word) || !isShown("after") {
			t.Errorf("in messages of %d lines: %s", size, shown)
		}
	}
}

func TestAKeysHeaderAloneDoesNotHoldUpAStream(t *testing.T) {
	var out strings.Builder
	text := keyBegin + KeyMark + keyDashes + strings.Repeat(" and other words\n", 20)
	_, _ = new(Set).NewWriter(&out).Write([]byte(text))
	if out.String() != text {
		t.Errorf("got %q", out.String())
	}
}

func TestAnEndlessWordIsMaskedInBoundedMemory(t *testing.T) {
	value := random(1, 50)
	s := New([]string{"A_TOKEN=" + value})
	text := []byte(strings.Repeat("ab"+value, 20_000))
	if writeInPieces(s, text, 4099) != strings.Repeat("ab"+Mask, 20_000) {
		t.Error("a value was missed, or other text was lost")
	}
	w := s.NewWriter(io.Discard)
	_, _ = w.Write(text)
	if len(w.held) > maxHeld {
		t.Errorf("%d bytes are held", len(w.held))
	}
}

func FuzzWriter(f *testing.F) {
	f.Add("swordfish", "a ", " b\n", uint8(3))
	f.Add("two words\"", `{"text":"\n`+"ghp_"+random(1, 36), "\x1b[0mAKIA"+random(2, 16), uint8(0))
	f.Add("swordfish", privateKey("\n")+"\n", privateKey(`\n`), uint8(9))
	f.Add("abab1abab1", "abab1", "abab1", uint8(6))
	f.Fuzz(func(t *testing.T, value, before, after string, size uint8) {
		s := New([]string{"A_TOKEN=" + value})
		text := []byte(before + value + after)
		if len(text) > maxHeld {
			t.Skip()
		}
		got := writeInPieces(s, text, int(size)+1)
		whole := masked(text, s.NewWriter(nil).find(text))
		if got != string(whole) {
			t.Fatalf("in pieces %q, but whole %q", got, whole)
		}
		for _, v := range s.values {
			for part := range bytes.SplitSeq(whole, []byte(Mask)) {
				if bytes.Contains(part, []byte(v.text)) {
					t.Fatalf("%q is still in %q", v.text, got)
				}
			}
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	for name, text := range map[string]string{
		"code":   strings.Repeat(`\tif got := answer(\"life\"); got != want { t.Error(got, 42) }\n`, 1000),
		"base64": random(1, 64_000) + "\n",
	} {
		b.Run(name, func(b *testing.B) {
			s := New([]string{"A_TOKEN=" + random(2, 40), "B_TOKEN=swordfish"})
			w, data := s.NewWriter(io.Discard), []byte(text)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				_, _ = w.Write(data)
			}
		})
	}
}
