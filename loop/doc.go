// Package loop decides. It holds a loop's contract, its events, the state that
// they fold to, and the two rules that everything else obeys: [State.Next] says
// what happens next, and [State.Judge] says what an iteration was worth.
//
// It does no I/O and reads no clock. The JSON form of [Event] is the journal's
// format, so a field may be added but never renamed or given a new meaning.
package loop
