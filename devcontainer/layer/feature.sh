# feature.sh FOLDER NAME CONTAINER_USER REMOTE_USER: runs a Feature's install.sh.
set -eu

home() {
	{ getent passwd "$1" || cat /etc/passwd; } 2>/dev/null | while IFS=: read -r name _ uid _ _ dir _; do
		if [ "$name" = "$1" ] || [ "$uid" = "$1" ]; then
			echo "$dir"
			break
		fi
	done
}

cd "$1/files"
printf 'Installing the Feature %s\n' "$2"
set -a
_CONTAINER_USER=$3 _CONTAINER_USER_HOME=$(home "$3")
_REMOTE_USER=$4 _REMOTE_USER_HOME=$(home "$4")
. ../options
./install.sh || {
	printf 'The Feature %s failed with exit code %s: check its options, or remove it.\n' "$2" "$?" >&2
	exit 1
}
