#!/bin/sh
# The demo's stand-in for an agent. It claims too early, and gets it right once its prompt quotes the one failure left.
if grep -q 'IsLeap(1900) = true'; then
	rule='year%4 == 0 && (year%100 != 0 || year%400 == 0)'
	echo "feat: follow the Gregorian rule for leap years"
	echo
	echo "Centuries are leap years only if 400 divides them."
else
	rule='year%4 == 0'
	echo "Every fourth year is a leap year. All done!"
fi
printf 'package calendar\n\nfunc IsLeap(year int) bool { return %s }\n' "$rule" >leap.go
echo "<promise>DONE</promise>"
