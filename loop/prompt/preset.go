package prompt

import (
	"strings"

	"ralph/loop"
)

// Presets returns the presets that have a prompt file.
func Presets() []loop.Preset {
	return []loop.Preset{loop.PresetPlan, loop.PresetBuild, loop.PresetReview}
}

// FileName returns the name of the file with which a user can replace a preset's prompt. The file may be in the project
// or in the user's configuration folder.
func FileName(preset loop.Preset) string { return "PROMPT_" + string(preset) + ".md" }

// Embedded returns ralph's built-in prompt for a preset.
func Embedded(preset loop.Preset) string {
	text, _ := files.ReadFile("templates/" + FileName(preset))
	return string(text)
}

// Fill replaces {{GOAL}} in `text`, which is a preset's prompt, with `aim`, which is the text of --goal.
func Fill(text, aim string) string {
	if aim == "" {
		text = strings.ReplaceAll(text, "\n{{GOAL}}\n\n", "\n")
	} else {
		text = strings.ReplaceAll(text, "\n{{GOAL}}\n", "\nThe goal: {{GOAL}}\n")
	}
	return strings.ReplaceAll(text, "{{GOAL}}", aim)
}
