package secret

import (
	"fmt"
	"iter"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxValue is the largest length in bytes at which a variable's value is treated as one secret. In a longer value, each
// word that looks random is a secret of its own.
const maxValue = 4096

// secretsAmong yields the name of a variable together with each secret that the variable holds. The variables are given
// as NAME=VALUE. It skips the values that isTrivial matches, and values that equal the name of a user or a database.
func secretsAmong(variables []string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		// The names of users and databases are collected first, because a password that equals such a name is not
		// treated as a secret. Development databases often use one word for all three.
		var names []string
		for _, variable := range variables {
			name, text, _ := strings.Cut(variable, "=")
			if endsWithAny(name, "USER USERNAME _DB _DATABASE DB_NAME") {
				names = append(names, text)
			}
		}
		for _, variable := range variables {
			name, text, _ := strings.Cut(variable, "=")
			for _, found := range secretsIn(name, strings.TrimSpace(text)) {
				if !isTrivial(found) && !slices.Contains(names, found) && !yield(name, found) {
					return
				}
			}
		}
	}
}

// secretsIn returns the parts of a variable's value that are secret.
func secretsIn(name, text string) []string {
	found := slices.Concat(passwordsInURLs(text), secretSettings(text))
	isURL := strings.Contains(text, "://") && !strings.ContainsAny(text, " \n")
	switch secrecy := secrecyOf(name); {
	case isURL && strings.Contains(strings.ToUpper(name), "WEBHOOK"):
		if address, err := url.Parse(text); err == nil && len(randomWords(address.RequestURI())) > 0 {
			found = append(found, text)
		}
	case secrecy == notSecret, isURL, isPath(text):
	case strings.Contains(text, "\n"), len(text) > maxValue:
		found = append(found, randomWords(text)...)
	case secrecy == surelySecret, looksRandom(text):
		found = append(found, text)
		// Each word that looks random is also a secret of its own. The value may be an HTTP header or a JSON document,
		// and a program may print only the token in it.
		if strings.ContainsAny(text, ` "`) {
			found = append(found, randomWords(text)...)
		}
	}
	return found
}

// secrecy says how strongly the name of a variable suggests that its value is secret.
type secrecy int

const (
	notSecret secrecy = iota
	// maybeSecret is for variables with names such as SORT_KEY and DEPLOY_KEY. Their value is treated as a secret only
	// if it looks random.
	maybeSecret
	surelySecret
)

func secrecyOf(name string) secrecy {
	name = strings.ToUpper(name)
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' })
	isAny := func(list string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return isAmong(word, list) })
	}
	if len(words) == 0 || isAny("PUBLIC PUBLISHABLE ANON") || strings.HasPrefix(name, "GIT_CONFIG_KEY") {
		return notSecret
	}
	switch last := words[len(words)-1]; {
	case isAmong(last, "FILE PATH DIR SOCK SOCKET ID NAME USER USERNAME HOST TYPE COMMAND CMD ARN ASKPASS BYPASS"):
		return notSecret
	case endsWithAny(last, "TOKEN SECRET PASSWORD PASSWD PASSPHRASE SSHPASS APIKEY"), isAmong(last, "PASS PAT"),
		last == "PWD" && len(words) > 1, last == "KEY" && isAny("API ACCESS PRIVATE SECRET MASTER ENCRYPTION"):
		return surelySecret
	case isAny("TOKEN TOKENS SECRET SECRETS PASSWORD KEY KEYS APIKEY AUTH AUTHORIZATION CREDENTIAL CREDENTIALS COOKIE"):
		return maybeSecret
	}
	return notSecret
}

// isAmong reports whether word is one of the words in list, which are separated by spaces.
func isAmong(word, list string) bool {
	for other := range strings.FieldsSeq(list) {
		if word == other {
			return true
		}
	}
	return false
}

func endsWithAny(text, list string) bool {
	for end := range strings.FieldsSeq(list) {
		if strings.HasSuffix(text, end) {
			return true
		}
	}
	return false
}

// passwordsInURLs returns the password of each URL in text, and each user name in a URL that looks like a token.
func passwordsInURLs(text string) []string {
	var found []string
	for _, rest := range strings.Split(text, "://")[1:] {
		rest, _, _ = strings.Cut(rest, " ")
		end := strings.LastIndexByte(rest, '@')
		if end < 0 {
			continue
		}
		user, password, _ := strings.Cut(rest[:end], ":")
		port, _, hasPath := strings.Cut(password, "/")
		// Two kinds of URL are skipped. In the first, the @ is a part of the path, as in
		// https://host:8443/packages/@scope, so there is no password. In the second, the password equals the user name,
		// and is not treated as a secret.
		if strings.Contains(user, "/") || hasPath && strings.Trim(port, digits) == "" || user == password {
			continue
		}
		if decoded, err := url.PathUnescape(password); err == nil {
			found = append(found, decoded)
		}
		found = append(found, password)
		if looksRandom(user) {
			found = append(found, user)
		}
	}
	return found
}

// secretSettings returns the secrets among the NAME=VALUE parts of a query, a connection string or a list of options.
func secretSettings(text string) []string {
	var found []string
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(";&?, \n", r) }) {
		name, setting, isSetting := strings.Cut(part, "=")
		if !isSetting || isPath(setting) {
			continue
		}
		name = strings.ToUpper(name)
		if secrecyOf(name) == surelySecret || name == "PWD" || endsWithAny(name, "KEY SIG") && looksRandom(setting) {
			found = append(found, strings.Trim(setting, `"'`))
		}
	}
	return found
}

// isPath reports whether text names a file. A leading slash is not enough, because a key in base64 can begin with one.
func isPath(text string) bool {
	if strings.HasPrefix(text, "~/") || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") {
		return true
	}
	if !strings.HasPrefix(text, "/") {
		return endsWithAny(text, ".json .pem .key .p12")
	}
	_, err := os.Lstat(text)
	return err == nil || strings.Contains(text, ".") || text == strings.ToLower(text)
}

const digits = "0123456789"

// isTrivial reports whether a value is not worth masking, because masking would only garble other text. That is true of
// a short value, a number of under 16 characters, a reference to another variable, and a common default. It also
// reports true for a value that has several lines or is longer than maxValue.
func isTrivial(text string) bool {
	hasDigit := strings.ContainsAny(text, digits)
	switch {
	case len(text) < 6, len(text) < 8 && !hasDigit, len(text) > maxValue, strings.Contains(text, "\n"):
		return true
	case !strings.ContainsFunc(text, unicode.IsLetter):
		return len(text) < 16
	case strings.HasPrefix(text, "${"), strings.Trim(text, text[:1]) == "", strings.Contains(Mask, text):
		return true
	}
	return !hasDigit && isCommon(text)
}

// isCommon reports whether text is made only of words that defaults and tests use, like "changeme" or "test123".
func isCommon(text string) bool {
	const common = "password postgres postgresql mysql mariadb mongodb redis rabbitmq elastic minio minioadmin admin " +
		"root guest user secret token key api test testing dev development local localhost example sample dummy " +
		"fake placeholder change changeme changeit me your here default required optional enabled disabled true " +
		"false none null unset undefined not set needed empty unused masked ollama"
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !isAmong(word, common) })
}

// looksRandom reports whether `text` is a UUID, or has a long run of letters and digits that does not look like an
// ordinary word.
func looksRandom(text string) bool {
	isUUID := len(text) == 36 && strings.Count(text, "-") == 4 && strings.Trim(text, digits+"abcdef-") == ""
	if isUUID {
		return true
	}
	isBreak := func(r rune) bool { return r > unicode.MaxASCII || !isAlphanumeric(byte(r)) }
	for run := range strings.FieldsFuncSeq(text, isBreak) {
		if len(text) >= 16 && len(run) >= 12 && strings.ContainsAny(run, digits) && strings.Trim(run, digits) != "" {
			return true
		}
		if len(run) >= 16 && run != strings.ToLower(run) {
			return true
		}
	}
	return false
}

// randomWords returns the words of text that look random, such as the lines of a key.
func randomWords(text string) []string {
	text = strings.ReplaceAll(text, `\n`, "\n")
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',`, r) })
	return slices.DeleteFunc(words, func(word string) bool {
		// The first line of an OpenSSH private key is no secret, because every such key begins with that line.
		return !looksRandom(word) || strings.Contains(word, "://") || strings.HasPrefix(word, "b3BlbnNzaC1rZXktdjE")
	})
}

// forms returns the ways in which programs may write a secret value: unchanged, escaped for a URL, and escaped once or
// twice for a JSON string.
func forms(text string) []string {
	all := []string{text, url.QueryEscape(text)}
	// JSON encoders differ in which characters they escape beyond those that JSON requires. Each function in this list
	// selects the extra characters that one kind of encoder escapes.
	for _, also := range []func(rune) bool{
		func(rune) bool { return false },
		func(r rune) bool { return r > unicode.MaxASCII },
		func(r rune) bool { return r == '<' || r == '>' || r == '&' },
		func(r rune) bool { return r == '/' },
	} {
		once := escape(text, also)
		all = append(all, once, escape(once, also))
	}
	return all
}

// escape returns text as it is written inside a JSON string. Besides the characters that JSON requires, it escapes
// those for which the function `also` returns true.
func escape(text string, also func(rune) bool) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case r == '"', r == '\\', r == '/' && also(r):
			escaped.WriteString(`\` + string(r))
		case r == '\t':
			escaped.WriteString(`\t`)
		case r < ' ', also(r):
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			}
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// assignments returns the variables that the text of a .env file sets, as NAME=VALUE.
func assignments(text string) []string {
	var variables []string
	for line := range strings.Lines(text) {
		name, setting, assigns := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if !assigns || strings.HasPrefix(name, "#") {
			continue
		}
		// A quoted value ends at its closing quote, and any other value ends at a comment.
		setting = strings.TrimSpace(setting)
		end := " #"
		if strings.HasPrefix(setting, `"`) || strings.HasPrefix(setting, "'") {
			end = setting[:1]
			setting = setting[1:]
		}
		setting, _, _ = strings.Cut(setting, end)
		variables = append(variables, strings.TrimSpace(name)+"="+setting)
	}
	return variables
}
