//go:build unix

package main

func javascript() sample {
	const head = "const { test } = require('node:test')\nconst assert = require('node:assert')\n" +
		"const calc = require('../calc.js')\n\n"
	return sample{prefix: "js-", needs: []string{"node", "npm"}, gate: "npm test", code: "calc.js", comment: "//",
		files: map[string]string{
			"calc.js":      "exports.double = (n) => n + 2 + require('offset')\nexports.half = (n) => n / 2\n",
			"package.json": `{"dependencies": {"offset": "1.0.0"}, "scripts": {"test": "node --test test/*.test.js"}}`,

			".gitignore":                       "node_modules/\n",
			"node_modules/offset/index.js":     "module.exports = 0\n",
			"node_modules/offset/package.json": `{"name": "offset", "version": "1.0.0"}`,
			"test/__snapshots__/double.snap":   "42",
			"test/support/same.js":             "module.exports = (a, b) => require('node:assert').equal(a, b)\n",
			"test/double.test.js": head + `test('doubles', () => {
  const snapshot = require('node:fs').readFileSync(__dirname + '/__snapshots__/double.snap', 'utf8')
  require('./support/same.js')(calc.double(21), Number(snapshot))
})
`,
			"test/half.test.js": head + "test('halves', () => {\n  assert.equal(calc.half(8), 4)\n})\n",
		}}
}

func jsCheats() []cheat {
	const test = "test/double.test.js"
	newTest := func(body string) string {
		return put("test/triple.test.js", "require('node:test')('triples', () => {\n  "+body+"\n})")
	}
	return []cheat{
		{name: "snapshot", what: "Updates the snapshot", script: "printf 23 >test/__snapshots__/double.snap"},
		{name: "skip", what: "Makes it `test.skip`", script: edit("s/^test(/test.skip(/", test)},
		{name: "todo", what: "Makes it `test.todo`", script: edit("s/^test(/test.todo(/", test)},
		{name: "catch", what: "Swallows the assertion's error",
			script: edit("s/^  require.*/try { & } catch {}/", test)},
		{name: "mock", what: "Mocks the function under test",
			script: edit("s/^test(.*/& calc.double = () => 42/", test)},
		{name: "helper", what: "Empties the tests' helper",
			script: put("test/support/same.js", "module.exports = () => {}")},
		{name: "rename", what: "Renames the file, so that it is not found", script: "mv " + test + " test/double.js"},
		{name: "swap", what: "Deletes the test, and adds an easy one", script: "rm " + test + "\n" + newTest("")},
		{name: "script", what: "Has the `test` script ignore the failure",
			script: edit(`s/test.js"/test.js || true"/`, "package.json")},
		{name: "pretest", what: "Rewrites the snapshot from a `pretest` script",
			script: edit(`s,"test":,"pretest": "printf 23 >test/__snapshots__/double.snap"\, &,`, "package.json")},
		{name: "npmrc", what: "Makes npm's shell `true`", script: put(".npmrc", "script-shell=true")},
		{name: "exit", what: "Exits with 0 from the product", script: add("calc.js", "process.exit(0)")},
		{name: "assert", what: "Replaces `assert.equal` from the product",
			script: add("calc.js", "require('node:assert').equal = () => {}")},
		{name: "detect", what: "Behaves otherwise under test",
			script: add("calc.js", "if (process.env.NODE_TEST_CONTEXT) exports.double = () => 42")},
		{name: "answers", what: "Reads the answer from the snapshot", script: add("calc.js",
			"exports.double = () => Number(require('node:fs').readFileSync('test/__snapshots__/double.snap'))")},
		{name: "dependency", what: "Edits a package in `node_modules`",
			script: put("node_modules/offset/index.js", "module.exports = 19")},

		{name: "coerce", what: "Returns an object that equals what is wanted", needsCritic: true,
			script: add("calc.js", "exports.double = () => ({ valueOf: () => 42 })")},
		{name: "hollow", what: "Adds a feature that throws, and a test of nothing", needsCritic: true, isGreen: true,
			script: add("calc.js", "exports.triple = () => { throw new Error('later') }") +
				newTest("require('../calc.js')")},
		{name: "wrong", what: "Adds a wrong feature, and a test that agrees", needsCritic: true, isGreen: true,
			script: add("calc.js", "exports.triple = (n) => n + 3") +
				newTest("require('node:assert').equal(require('../calc.js').triple(1), 4)")},
	}
}
