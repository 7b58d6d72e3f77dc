package hooks

// codex returns the hook protocol of Codex, which differs from Claude Code's in three ways. Codex lets a hook block any
// number of stops, cuts the middle out of a text of over about 10,000 characters, and writes a dollar sign before a
// command.
func codex() dialect {
	d := claude()
	d.name = "codex"
	d.maxBlocks = noBlockLimit
	d.maxText = 9000
	d.commandPrefixes = []string{"$ralph:", "/ralph:"}
	return d
}
