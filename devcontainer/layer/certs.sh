# Makes the image trust the user's CA certificates, whichever distribution it is.
set -eu
certs=/usr/local/share/ca-certificates/ralph-ca.crt
if command -v update-ca-certificates >/dev/null; then
	update-ca-certificates
elif command -v update-ca-trust >/dev/null; then
	cp "$certs" /etc/pki/ca-trust/source/anchors/
	update-ca-trust
else
	mkdir -p /etc/ssl/certs
	cat "$certs" >>/etc/ssl/certs/ca-certificates.crt
fi
