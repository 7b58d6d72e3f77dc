package verify

import (
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/lazy"
	"ralph/loop/repo"
)

// A check that turns green shows that something was repaired, but not that the repair is what the task asked for. This
// file compares the words of the task with the words of the check. It uses only words that the user wrote, and none of
// the agent's.

// isAboutTask reports whether the checks that have turned green seem to test what the task asks for.
func (p *prover) isAboutTask(list []loop.Task) bool {
	task := withoutWarnings(p.Task)
	isOnlyTasks := func(check run) bool {
		_, isShared := p.State.Contract.Gate(check.Command)
		return check.Own && !isShared
	}
	if task.ID == loop.RepairTask || slices.ContainsFunc(p.turned, isOnlyTasks) || namesAny(task, p.Proof.Fixed) {
		return true
	}
	if asksOnlyForRepair(aimOf(p.Task)) {
		return true
	}
	subject := tellingWords(aimOf(task))
	return slices.ContainsFunc(p.turned, func(after run) bool {
		before := p.trials.done[trialKey{p.Base.Tree, after.Command}]
		if before.namesTests() && after.namesTests() {
			isNamed := func(test string) bool { return hasMostOf(subject, tellingWords(ownName(test))) }
			return slices.ContainsFunc(fixedBetween(before, after), isNamed)
		}
		// This gate reports no test names. If the loop has a single task, the gate is the user's own definition of
		// done, so it is accepted. In a longer list, the gate's words are compared with the task's. A mismatch is only
		// a hint, which is worth asking the critic about but not waiting for a person. So without a critic the gate is
		// accepted too.
		if len(list) <= 1 || !p.State.Contract.HasCritic() {
			return true
		}
		scripts := gate.Text(workFS(p.Agents.Files(), p.State.Contract), loop.Gate{Command: after.Command})
		return slices.ContainsFunc(tellingWords(scripts+"\n"+before.Output), repo.Among(subject))
	})
}

const (
	checkWords = `(?:tests?|specs?|suite|checks?|gates?|build|ci)`
	// inSentence matches a text up to the first full stop that is not inside a name.
	inSentence = `(?:[^.\n]|\.\S)*`
)

var (
	// warning matches a sentence that tells the agent to leave something alone.
	warning = lazy.Regexp(`(?i)` + inSentence +
		`\b(?:do not|don.?t|never mind|no need|ignore|unrelated|leave|except|already)\b` + inSentence)
	firstSentence = lazy.Regexp(`^` + inSentence)
	newWork       = lazy.Regexp(`(?i)\b(?:add|create|write|implement|support|set up)\b`)
	anyCheck      = lazy.Regexp(`(?i)\b` + checkWords + `\b`)
	redChecks     = lazy.Regexp(
		`(?i)\b(?:failing|broken|red|fix|repair)(?: the| all)*(?: \w+)? `+checkWords+`\b`,
		`\b`+checkWords+`(?: is| are)? (?:fail\w*|broken|red)\b`,
	)
)

// withoutWarnings returns a task without its sentences that tell the agent to leave something alone.
func withoutWarnings(task loop.Task) loop.Task {
	return loop.Task{
		ID: task.ID, Title: warning().ReplaceAllString(task.Title, ""), Body: warning().ReplaceAllString(task.Body, ""),
	}
}

// aimOf returns the text that says what a task is about. That is the title. If the title has only filler words and
// mentions no check, the body is added to it.
func aimOf(task loop.Task) string {
	if len(tellingWords(task.Title)) > 0 || anyCheck().MatchString(task.Title) {
		return task.Title
	}
	return task.Title + " " + task.Body
}

// asksOnlyForRepair reports whether a text asks for red checks to be made green, or names no subject at all.
func asksOnlyForRepair(aim string) bool {
	first := firstSentence().FindString(aim)
	if newWork().MatchString(first) {
		return len(tellingWords(aim)) == 0 && !anyCheck().MatchString(first)
	}
	return len(tellingWords(aim)) == 0 || redChecks().MatchString(first)
}

// hasMostOf reports whether `words` includes more than half of the words in `wanted`. A word of five or more letters
// also matches any word that begins with it, as "plural" matches "pluralization".
func hasMostOf(words, wanted []string) bool {
	const long = 5
	starts := func(word, other string) bool { return len(word) >= long && strings.HasPrefix(other, word) }
	found := 0
	for _, want := range wanted {
		isWanted := func(word string) bool { return word == want || starts(word, want) || starts(want, word) }
		if slices.ContainsFunc(words, isWanted) {
			found++
		}
	}
	return 2*found > len(wanted)
}

var (
	// wordPattern splits names such as parseHTTPHeader and parse_header, as well as sentences.
	wordPattern = lazy.Regexp(`\p{Lu}?\p{Ll}+|\p{Lu}+|\p{L}+|\d\d+`)
	// acronymPattern finds the place where a word follows an acronym.
	acronymPattern = lazy.Regexp(`(\p{Lu})(\p{Lu}\p{Ll}\p{Ll})`)
	endingPattern  = lazy.Regexp(`^(.{3,}?)(ing|ed|er|es|e|s)$`)
	fillerWords    = sync.OnceValue(func() func(string) bool { return repo.Among(stemsOf(filler)) })
)

// filler holds the words that say nothing about the subject of a task or a check. They are small words such as
// articles, general words about work and tests, and the extensions of file names.
const filler = `a an the all any every each no not and or but so that this these those it its them they we you i my our
of in on at to for from with without by into until when if then as is are be was do does should must can please again
now still sure new add make fix repair get keep turn finish complete done work task todo implement write create update
change use run test spec suite check gate build ci pass fail failure error bug red green broken remaining code project
file true false echo exit expect go js ts py rs rb sh md txt npm`

// tellingWords returns the distinct words of a text that say something about its subject. It removes endings such as
// "ing", and leaves out the words in filler.
func tellingWords(text string) []string { return slices.DeleteFunc(stemsOf(text), fillerWords()) }

func stemsOf(text string) []string {
	words := wordPattern().FindAllString(acronymPattern().ReplaceAllString(text, "$1 $2"), -1)
	for i, word := range words {
		words[i] = endingPattern().ReplaceAllString(strings.ToLower(word), "$1")
	}
	slices.Sort(words)
	return slices.Compact(words)
}
