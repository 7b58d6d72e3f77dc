package console

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Person is someone at a terminal, who can answer questions.
type Person struct {
	screen   io.Writer
	keyboard *bufio.Reader
}

// Person returns the person at the terminal. It returns nil unless standard input and standard error are both
// terminals.
func (c *Console) Person() *Person {
	if TerminalOf(c.Stdin) == nil || TerminalOf(c.Stderr) == nil {
		return nil
	}
	return &Person{screen: c.Stderr, keyboard: bufio.NewReader(c.Stdin)}
}

// Ask shows a prompt, and returns the line that the person types.
func (p *Person) Ask(prompt string) string {
	_, _ = fmt.Fprint(p.screen, prompt+" ")
	line, _ := p.keyboard.ReadString('\n')
	return strings.TrimSpace(line)
}

// Agrees asks a question that takes yes or no. Any answer but yes counts as no.
func (p *Person) Agrees(question string) bool {
	answer := strings.ToLower(p.Ask(question + " [y/N]"))
	return answer == "y" || answer == "yes"
}
