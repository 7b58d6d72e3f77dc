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

// This file guesses whether a check that has turned green has anything to do with the task, since the agent may have
// repaired something else. It compares the words of the task with the words of the check, and uses only text that the
// user wrote.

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
		// This gate reports no test names to compare with the task. It is assumed to be about the task if the loop has
		// only one task, because the gate is then the user's definition of done. The same is assumed if the loop has no
		// critic, because a mismatch of words is too weak a reason to wait for a person. Otherwise the gate's scripts
		// and output are compared with the task.
		if len(list) <= 1 || !p.State.Contract.HasCritic() {
			return true
		}
		scripts := gate.Text(workFS(p.Agents.Files(), p.State.Contract), loop.Gate{Command: after.Command})
		return slices.ContainsFunc(tellingWords(scripts+"\n"+before.Output), repo.Among(subject))
	})
}

const (
	checkWords = `(?:tests?|specs?|suite|checks?|gates?|build|ci)`
	// inSentence matches text within one sentence. It stops at a line break or a full stop, but not at a dot inside a
	// name such as main.go.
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

// aimOf returns the text that says what a task is about, which is normally its title. If the title is too vague, such
// as "Do the work", the task's body is added.
func aimOf(task loop.Task) string {
	if len(tellingWords(task.Title)) > 0 || anyCheck().MatchString(task.Title) {
		return task.Title
	}
	return task.Title + " " + task.Body
}

// asksOnlyForRepair reports whether a task's text only asks for failing checks to be fixed, as "Fix the failing tests"
// does. It also returns true for a text that is too vague to have any subject.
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
	// wordPattern matches one word, either in a sentence or in an identifier such as parseHTTPHeader or parse_header.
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
