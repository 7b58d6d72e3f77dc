# workspace.sh FOLDER USER KEPT: removes what the image has in FOLDER but for the folders in KEPT, which reads :ONE:OTHER:.
# What is left becomes USER's.
set -eu
kept=$3

empty() (
	for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		case $kept in
		*":$entry:"*) ;;
		*":$entry/"*) [ -L "$entry" ] || empty "$entry" ;;
		*) rm -rf "$entry" ;;
		esac
	done
)

if [ -d "$1" ]; then
	empty "$1"
	chown -hR "$2" "$1/"
fi
