// Package heap keeps Go from collecting garbage while ralph starts. Import it for that effect.
//
// The libraries allocate almost 4 MB as they load, which is where Go would first collect. That collection takes a tenth
// of the time of a short command, such as a hook. The function main runs too late to prevent it. This package imports
// so little that Go loads it before the large libraries.
package heap

import "runtime/debug"

// At this percentage, the first collection comes at 8 MB.
var _ = debug.SetGCPercent(200)
