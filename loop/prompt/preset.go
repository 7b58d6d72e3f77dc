package prompt

import (
	"strings"

	"ralph/loop"
)

// Presets returns the presets that have a prompt file.
func Presets() []loop.Preset {
	return []loop.Preset{loop.PresetPlan, loop.PresetBuild, loop.PresetReview}
}

// FileName is the file, in the project or the user's configuration folder, that replaces a preset's prompt.
func FileName(preset loop.Preset) string { return "PROMPT_" + string(preset) + ".md" }

// Embedded returns the prompt for a preset that is built into ralph.
func Embedded(preset loop.Preset) string {
	text, _ := files.ReadFile("templates/" + FileName(preset))
	return string(text)
}

// Fill puts the text of --goal into a preset's prompt.
func Fill(text, aim string) string {
	if aim == "" {
		text = strings.ReplaceAll(text, "\n{{GOAL}}\n\n", "\n")
	} else {
		text = strings.ReplaceAll(text, "\n{{GOAL}}\n", "\nThe goal: {{GOAL}}\n")
	}
	return strings.ReplaceAll(text, "{{GOAL}}", aim)
}
