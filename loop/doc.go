// Package loop makes every decision about a loop. It holds the contract, the events, and the state that the events add
// up to. [State.Next] says what happens next, and [State.Judge] says what an iteration has achieved.
//
// The package does no I/O and reads no clock. The JSON form of [Event] is the journal's format, so a field may be added
// but never renamed or given a new meaning.
package loop
