package agent

import (
	"bytes"
	"strings"

	"github.com/tidwall/sjson"
)

// maxPiece is the length of the longest line that is checked for being a piece of a reply.
const maxPiece = 256 << 10

// pieces describes the events in which a CLI prints a text bit by bit, while the text is still being written.
type pieces struct {
	// match reports whether an event is such a piece. It is nil if the CLI prints only whole texts.
	match func(event jsonValue) bool
	// textKey is the key under which a piece holds its text. It is set only if the CLI never prints the whole text.
	textKey string
}

// eventLog prepares a CLI's events for [Request.Raw]. A secret that is split between two events could not be masked, so
// eventLog leaves out the pieces of a text that the CLI repeats whole. It joins other pieces into one event. Everything
// else passes unchanged.
type eventLog struct {
	pieces pieces
	// line holds the start of a line whose end has not arrived yet.
	line []byte
	// inLongLine says that the current line is longer than maxPiece, and that its start has been passed on already.
	inLongLine bool
	// firstPiece is the first of the events that are being joined. joined holds all their text, still escaped for JSON.
	firstPiece, joined []byte
	// ready holds the output that the current call will return.
	ready []byte
}

// add takes more of the CLI's output, and returns what can be logged now. The next call overwrites the result.
func (l *eventLog) add(output []byte) []byte {
	if l.pieces.match == nil {
		return output
	}
	l.ready = l.ready[:0]
	for part := range bytes.Lines(output) {
		l.line = append(l.line, part...)
		endsLine := part[len(part)-1] == '\n'
		if endsLine || l.inLongLine || len(l.line) > maxPiece {
			l.takeLine()
			l.inLongLine = !endsLine
		}
	}
	return l.ready
}

// finish returns the output that add has held back. Call it when the CLI's output has ended.
func (l *eventLog) finish() []byte {
	l.ready = l.ready[:0]
	if len(l.line) > 0 {
		l.takeLine()
	}
	l.endJoinedEvent()
	return l.ready
}

// takeLine passes on, joins or drops the bytes in l.line, and empties that buffer.
func (l *eventLog) takeLine() {
	isPiece := !l.inLongLine && len(l.line) <= maxPiece && l.pieces.match(borrowJSON(l.line))
	switch {
	case !isPiece:
		l.endJoinedEvent()
		l.ready = append(l.ready, l.line...)
	case l.pieces.textKey != "":
		l.join(l.line)
	}
	l.line = l.line[:0]
}

// join adds the text of a piece to the event that is being joined.
func (l *eventLog) join(piece []byte) {
	quoted := string(borrowJSON(piece).get(l.pieces.textKey))
	if len(quoted) < 2 || !strings.HasPrefix(quoted, `"`) {
		return
	}
	if len(l.firstPiece) == 0 {
		l.firstPiece = append(l.firstPiece, piece...)
	}
	l.joined = append(l.joined, quoted[1:len(quoted)-1]...)
	// No model writes a reply of this length. The limit only keeps a broken CLI from filling the memory.
	if len(l.joined) > longLine {
		l.endJoinedEvent()
	}
}

// endJoinedEvent passes on the first of the joined pieces, with the text of all of them in place of its own.
func (l *eventLog) endJoinedEvent() {
	if len(l.firstPiece) == 0 {
		return
	}
	event, _ := sjson.SetRawBytes(l.firstPiece, l.pieces.textKey, []byte(`"`+string(l.joined)+`"`))
	l.ready = append(l.ready, event...)
	l.firstPiece, l.joined = l.firstPiece[:0], l.joined[:0]
}
