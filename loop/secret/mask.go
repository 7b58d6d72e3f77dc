package secret

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
)

// Mask is the text that replaces a secret. It needs no escape in a JSON string.
const Mask = "[masked]"

// Mask returns text with every secret masked. The text may have been shortened with an ellipsis in the middle of a
// variable's secret value. The piece of the value that remains is then masked too.
func (s *Set) Mask(text string) string {
	if len(text) < minPiece {
		return text
	}
	data := []byte(text)
	found := slices.Concat(s.findValues(data), findTokens(data), findKeys(data), s.findPieces(text))
	if len(found) == 0 {
		return text
	}
	return string(masked(data, inOrder(found)))
}

// masked returns text with one mask for each stretch that the matches cover. The matches must be sorted by start.
func masked(text []byte, matches []Match) []byte {
	if len(matches) == 0 {
		return text
	}
	var out bytes.Buffer
	done := 0
	for _, m := range matches {
		if m.Start >= done {
			out.Write(text[done:m.Start])
			out.WriteString(Mask)
		}
		done = max(done, m.End)
	}
	out.Write(text[done:])
	return out.Bytes()
}

// minPiece is the length of the shortest secret value, or piece of such a value, that is masked.
const minPiece = 6

// findPieces finds what is left of secret values in a text that was shortened with an ellipsis. It looks for the start
// of a value just before each ellipsis, and for the end of a value just after it.
func (s *Set) findPieces(text string) []Match {
	const ellipsis = "…"
	var found []Match
	for at := 0; len(s.values) > 0; {
		i := strings.Index(text[at:], ellipsis)
		if i < 0 {
			break
		}
		before := strings.TrimSuffix(text[:at+i], "\n")
		at += i + len(ellipsis)
		after := strings.TrimPrefix(text[at:], "\n")
		for _, v := range s.values {
			for size := minPiece; size < len(v.text); size++ {
				if strings.HasSuffix(before, v.text[:size]) {
					found = append(found, Match{Start: len(before) - size, End: len(before)})
				}
				if strings.HasPrefix(after, v.text[len(v.text)-size:]) {
					start := len(text) - len(after)
					found = append(found, Match{Start: start, End: start + size})
				}
			}
		}
	}
	return found
}

// Masked returns a copy of v in which the secrets in every string are masked, at any depth of structs, slices and
// pointers. The data that v refers to is not changed. It does not look into maps, interfaces, unexported fields or
// strings of a named type. It also skips the struct fields whose names are listed in `spare`.
func Masked[T any](s *Set, v T, spare ...string) T {
	if result, changed := s.maskValue(reflect.ValueOf(v), spare); changed {
		return result.Interface().(T)
	}
	return v
}

// maskValue returns a copy of v with its secrets masked, and true. If v holds nothing to mask, it returns the zero
// Value and false.
func (s *Set) maskValue(v reflect.Value, spare []string) (result reflect.Value, changed bool) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			text := v.String()
			if safe := s.Mask(text); safe != text {
				return reflect.ValueOf(safe), true
			}
		}
	case reflect.Pointer:
		if target, changed := s.maskValue(v.Elem(), spare); changed {
			result = reflect.New(target.Type())
			result.Elem().Set(target)
		}
	case reflect.Slice:
		result = s.maskItems(v, spare)
	case reflect.Struct:
		result = s.maskFields(v, spare)
	default:
	}
	return result, result.IsValid()
}

// maskItems returns a masked copy of a slice, or the zero Value if the slice holds nothing to mask.
func (s *Set) maskItems(v reflect.Value, spare []string) (result reflect.Value) {
	for i := range v.Len() {
		item, changed := s.maskValue(v.Index(i), spare)
		if !changed {
			continue
		}
		if !result.IsValid() {
			result = reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(result, v)
		}
		result.Index(i).Set(item)
	}
	return result
}

// maskFields returns a masked copy of a struct, or the zero Value if its exported fields hold nothing to mask.
func (s *Set) maskFields(v reflect.Value, spare []string) (result reflect.Value) {
	for i := range v.NumField() {
		if !v.Field(i).CanInterface() {
			continue
		}
		field, changed := s.maskValue(v.Field(i), spare)
		if !changed || slices.Contains(spare, v.Type().Field(i).Name) {
			continue
		}
		if !result.IsValid() {
			result = reflect.New(v.Type()).Elem()
			result.Set(v)
		}
		result.Field(i).Set(field)
	}
	return result
}
