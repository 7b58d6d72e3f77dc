package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// scenarioMark starts the comment that begins a scenario in a transcript.
const scenarioMark = "# Scenario: "

// scenarios returns one script for each scenario of the transcripts in dir. Each runs in a folder of its own, so that
// no scenario depends on another or hides its failure.
//
// Scenarios that need the same files share a transcript. The commands before its first scenario run before each one.
// The script for the scenario at line 12 of queue.txtar is named queue_12, and keeps the transcript's line numbers.
func scenarios(t *testing.T, dir string) []string {
	transcripts, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	if err != nil || len(transcripts) == 0 {
		t.Fatalf("%s has no transcripts: %v", dir, err)
	}
	var scripts []string
	out := t.TempDir()
	for _, transcript := range transcripts {
		data, err := os.ReadFile(transcript)
		if err != nil {
			t.Fatal(err)
		}
		commands, files, hasFiles := strings.Cut(string(data), "\n-- ")
		if hasFiles {
			files = "\n-- " + files
		}
		parts := strings.Split("\n"+commands, "\n"+scenarioMark)
		if len(parts) == 1 {
			scripts = append(scripts, transcript)
			continue
		}
		setUp, skipped := parts[0], ""
		for _, part := range parts[1:] {
			line := strings.Count(setUp+skipped, "\n") + 1
			name := fmt.Sprintf("%s_%d.txtar", strings.TrimSuffix(filepath.Base(transcript), ".txtar"), line)
			text := (setUp + skipped + "\n" + scenarioMark + part + files)[1:]
			if err := os.WriteFile(filepath.Join(out, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			scripts = append(scripts, filepath.Join(out, name))
			skipped += strings.Repeat("\n", strings.Count(part, "\n")+1)
		}
	}
	return scripts
}
