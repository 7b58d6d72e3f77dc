// Package heap keeps Go from collecting garbage while ralph starts. Import it for that effect.
//
// The libraries allocate almost 4 MB as they load, and by default Go first collects garbage at that size. That
// collection takes a tenth of the time of a short command, such as a hook. The function main runs too late to prevent
// it. This package imports so little that Go loads it before the large libraries.
package heap

import "runtime/debug"

// With the garbage collector's target set to 200 percent, Go first collects when the heap reaches 8 MB instead of 4 MB.
var _ = debug.SetGCPercent(200)
