package sandbox

import (
	"fmt"
	"sync"

	"ralph/sandbox/internal/proxy"
)

// messenger passes messages to the user, through the functions in [Options]. Each of those may be nil.
type messenger struct {
	onNote, onProgress, onStage func(string)
	// noted holds the text of each note that has already been shown to the user.
	noted sync.Map
}

// note tells the user something, unless they have been told already.
func (m *messenger) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	_, repeated := m.noted.LoadOrStore(text, true)
	if !repeated && m.onNote != nil {
		m.onNote(text)
	}
}

// progress shows one line of a build or of a lifecycle command.
func (m *messenger) progress(line string) {
	if m.onProgress != nil {
		m.onProgress(line)
	}
}

// stage announces a pull or a build, which may take minutes.
func (m *messenger) stage(text string) {
	if m.onStage == nil {
		m.progress(text)
		return
	}
	m.onStage(text)
}

// tellDenial tells the user that the proxy has refused a connection or a request, if a flag could allow it. Other
// refusals appear only in the loop's report, which lists them all.
func (m *messenger) tellDenial(denial *proxy.Denial) {
	if !denial.Final {
		m.note("%v", denial)
	}
}
