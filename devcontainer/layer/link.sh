# link.sh PATH DESTINATION: puts a link in place of whatever the image has at PATH.
set -eu
{ rm -rf "$1" && mkdir -p "$(dirname "$1")" && ln -s "$2" "$1"; } ||
	echo "ralph: warning: $1 cannot be replaced, so the sandbox has the image's own and not the project's." >&2
