# user.sh USER UID GID DIR...: gives USER the host's ids, unless UID is empty, and makes its folders.
set -eu
user=$1 new_uid=$2 new_gid=$3
shift 3

uid='' gid='' home='' uid_taken='' gid_taken=''
while IFS=: read -r name _ id group _ dir _ || [ -n "$name" ]; do
	if [ -z "$uid" ] && { [ "$name" = "$user" ] || [ "$id" = "$user" ]; }; then
		user=$name uid=$id gid=$group home=$dir
	elif [ "$id" = "$new_uid" ]; then
		uid_taken=$name
	fi
done </etc/passwd
if [ -z "$uid" ]; then
	case $user in *[!0-9]*)
		echo "The image has no user $user: add it, or change remoteUser in devcontainer.json." >&2
		exit 1
		;;
	esac
	uid=$user gid=0 home=/
fi

if [ -n "$new_uid" ] && [ -n "$uid_taken" ]; then
	echo "ralph: warning: $user keeps the UID $uid, because $uid_taken has $new_uid" >&2
elif [ -n "$new_uid" ] && [ "$uid:$gid" != "$new_uid:$new_gid" ]; then
	while IFS=: read -r name _ id _; do
		[ "$id" != "$new_gid" ] || gid_taken=$name
	done </etc/group
	if [ -n "$gid_taken" ] || [ "$gid" = 0 ]; then
		new_gid=$gid
	fi
	sed -i "s/^\($user:[^:]*\):$uid:$gid:/\1:$new_uid:$new_gid:/" /etc/passwd
	sed -i "s/^\([^:]*:[^:]*\):$gid:/\1:$new_gid:/" /etc/group
	uid=$new_uid gid=$new_gid
	if [ -d "$home" ] && [ "$home" != / ]; then
		chown -R "$uid:$gid" "$home"
	fi
fi

# own makes a folder. The parents that it has to make are the user's too.
own() {
	[ -d "$(dirname "$1")" ] || own "$(dirname "$1")"
	mkdir -p "$1"
	chown "$uid:$gid" "$1"
}
for dir; do
	case $dir in /*) own "$dir" ;; *) own "$home/$dir" ;; esac
done
