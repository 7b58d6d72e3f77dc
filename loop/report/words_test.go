package report_test

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/report/reporttest"
)

func TestWords(t *testing.T) {
	for _, tt := range [][2]string{
		{report.Clean("a\x1b[31mb\x1b[0m\r\n\tc\x07\u009b\u202e"), "ab\n\tc"},
		{report.Clean("\x1b]52;c;never closed\nnext"), "\nnext"},
		{report.Clean("naïve 日本語 \xff"), "naïve 日本語 \uFFFD"},
		{report.Duration(-time.Second), "0s"},
		{report.Duration(1240 * time.Millisecond), "1.2s"},
		{report.Duration(59700 * time.Millisecond), "1m"},
		{report.Duration(125 * time.Second), "2m5s"},
		{report.Duration(30*time.Hour + 61*time.Second), "30h1m"},
		{report.Cost(nil), ""},
		{report.Cost(new(0.0031)), "$0.0031"},
		{report.Amount(12_000), "12k"},
		{report.Amount(999_999), "1M"},
		{report.Name("US-1", "Add it"), "US-1 Add it"},
		{report.Name("add-the-cart", "Add the cart"), "Add the cart"},
		{report.Name("add-the-cart-with-a-32fe", "Add the cart with a long title"), "Add the cart with a long title"},
		{report.Duration(12500 * time.Microsecond), "13ms"},
		{report.Name(loop.RepairTask, "Fix"), "Fix"},
		{report.Name("a", "a"), "a"},
		{report.Name("one-2", "One"), "One"},
		{report.Name("A", "Add it"), "A Add it"},
		{report.Name("T1", "🙂"), "T1 🙂"},
		{report.Name("US-1", "US-1 Add it"), "US-1 Add it"},
		{report.Ending(loop.StatusStopped, "cancelled"), "Stopped: cancelled"},
	} {
		if tt[0] != tt[1] {
			t.Errorf("got %q, want %q", tt[0], tt[1])
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add(reporttest.Hostile)
	f.Add("\x1b\x1b[[2J\x9b2J\xc2\x1b[m\x9b\x1bPq日本\x1b\\")
	f.Fuzz(func(t *testing.T, text string) {
		clean := report.Clean(text)
		control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(clean) || strings.ContainsFunc(clean, control) || report.Clean(clean) != clean {
			t.Errorf("Clean(%q) = %q", text, clean)
		}
	})
}

func TestEveryKindOfEventIsDescribed(t *testing.T) {
	unknown := report.Describe(loop.Event{})
	for field := range reflect.TypeFor[loop.Event]().Fields() {
		var e loop.Event
		switch value := reflect.ValueOf(&e).Elem().FieldByIndex(field.Index); field.Type.Kind() {
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		default:
			continue
		}
		if report.Describe(e) == unknown && field.Name != "Why" {
			t.Errorf("Describe does not know %s", field.Name)
		}
	}
}

func TestDescribe(t *testing.T) {
	j, _ := reporttest.Night()
	var log strings.Builder
	for _, e := range j.Events {
		mark := "  "
		if report.IsTrouble(e) {
			mark = "! "
		}
		log.WriteString(mark + report.Describe(e) + "\n")
	}
	reporttest.Golden(t, "night.log", log.String())
}
