package hooks

// codex speaks Claude's protocol. It has no cap on blocks, cuts the middle out of
// text of over about 10,000 characters, and names a skill with a dollar sign.
func codex() dialect {
	d := claude()
	d.name, d.blockCap, d.maxText = "codex", uncapped, 9000
	d.sigils = []string{"$ralph:", "/ralph:"}
	return d
}
