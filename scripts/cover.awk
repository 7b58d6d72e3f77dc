# Prints the share of covered statements in each top folder of a Go coverage profile.
# A block of code has one line for each test program, and is covered if any of them ran it.
NR > 1 {
	statements[$1] = $2
	if ($3 > 0) ran[$1] = 1
}
END {
	for (block in statements) {
		split(block, path, "/")
		total[path[2]] += statements[block]
		if (block in ran) covered[path[2]] += statements[block]
	}
	for (folder in total) printf "%-14s %5.1f%% of %d statements\n", folder, 100 * covered[folder] / total[folder], total[folder]
}
