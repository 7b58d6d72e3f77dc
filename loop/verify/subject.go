package verify

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/repo"
	"ralph/loop/testrun"
)

// A check that turns green shows that something was repaired, but not that the repair was the task. This file compares
// the words of the task with the words of the check. It uses only words that the user wrote, and none of the agent's.

// isAboutTask reports whether the checks that have turned green can stand for the task.
func (p *prover) isAboutTask(list []loop.Task) bool {
	isTasksOwn := func(check run) bool { return check.Own }
	if p.Task.ID == loop.RepairTask || slices.ContainsFunc(p.turned, isTasksOwn) || namesAny(p.Task, p.Proof.Fixed) {
		return true
	}
	subject := subjectOf(p.Task)
	if len(subject) == 0 {
		return true
	}
	return slices.ContainsFunc(p.turned, func(after run) bool {
		before := p.trials.done[trialKey{p.Base.Tree, after.Command}]
		if before.namesTests() && after.namesTests() {
			return slices.ContainsFunc(wordsOfFixedTests(before, after), repo.Among(subject))
		}
		// A gate that names no tests is the user's own definition of done for a single goal. In a list, its words are
		// only a hint, which is worth a critic's look but not a wait for a person.
		if len(list) <= 1 || !p.State.Contract.HasCritic() {
			return true
		}
		scripts := gate.Text(workFS(p.Agents.Files(), p.State.Contract), loop.Gate{Command: after.Command})
		return slices.ContainsFunc(tellingWords(scripts+"\n"+before.Output), repo.Among(subject))
	})
}

// subjectOf returns the words that say what a task is about. There are none in "Make the failing tests pass".
func subjectOf(task loop.Task) []string {
	if words := tellingWords(task.Title); len(words) > 0 {
		return words
	}
	return tellingWords(task.Body)
}

// maxSharers is how many passing tests may have a word in their names before the word says nothing about one test.
const maxSharers = 3

// wordsOfFixedTests returns the words in the names and files of the tests that have turned green between two runs. It
// leaves out the words that many other tests have too.
func wordsOfFixedTests(before, after run) []string {
	wordsOf := func(test testrun.Test) []string { return tellingWords(test.Name + " " + test.Place) }
	isFixed := repo.Among(fixedBetween(before, after))
	var words []string
	for _, test := range slices.Concat(before.tests.Tests, after.tests.Tests) {
		if isFixed(test.Name) {
			words = append(words, wordsOf(test)...)
		}
	}
	sharers := map[string]int{}
	for _, test := range before.tests.Tests {
		if test.Outcome != testrun.Passed {
			continue
		}
		for _, word := range wordsOf(test) {
			sharers[word]++
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return sharers[word] > maxSharers })
}

var (
	// wordPattern splits names such as parseHTTPHeader and parse_header, as well as sentences.
	wordPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\p{L}+|\d\d+`)
	})
	// acronymPattern finds the place where a word follows an acronym.
	acronymPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll}\p{Ll})`) })
	endingPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.{3,}?)(ing|ed|er|es|e|s)$`) })
	fillerWords    = sync.OnceValue(func() func(string) bool { return repo.Among(stemsOf(filler)) })
)

// filler holds the words that any task or any check may have: small words, words for work and for checks, and the
// endings of file names.
const filler = `a an the all any every each no not and or but so that this these those it its them they we you i my our
of in on at to for from with without by into until when if then as is are be was do does should must can please again
now still sure new add make fix repair get keep turn finish complete done work task todo implement write create update
change use run test spec suite check gate build ci lint pass fail failure error bug red green broken remaining code
project file true false echo exit expect go js ts py rs rb sh md txt npm`

// tellingWords returns each word of a text that is not filler once, without its ending.
func tellingWords(text string) []string { return slices.DeleteFunc(stemsOf(text), fillerWords()) }

func stemsOf(text string) []string {
	words := wordPattern().FindAllString(acronymPattern().ReplaceAllString(text, "$1 $2"), -1)
	for i, word := range words {
		words[i] = endingPattern().ReplaceAllString(strings.ToLower(word), "$1")
	}
	slices.Sort(words)
	return slices.Compact(words)
}
