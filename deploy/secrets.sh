#!/bin/sh
# Makes what a new fleet needs in FOLDER/secrets: a private certificate
# authority, a certificate for each kind of server, and the hubs' key. Passwords
# go in FOLDER/.env. Run again, it renews the certificates and keeps the rest.
# It needs openssl and assay.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 FOLDER [ANOTHER HOST NAME OF THE HUBS...]" >&2; exit 2; }
umask 077
mkdir -p "$1/secrets"
cd "$1/secrets"
shift

# request NAME ARGUMENT... makes a key and a certificate, or a request for one.
request() {
	name=$1
	shift
	[ -f "$name.key" ] || openssl ecparam -name prime256v1 -genkey -noout -out "$name.key"
	openssl req -new -key "$name.key" -subj "/CN=assay-$name" "$@"
}

# certify NAME USES HOST...
certify() {
	name=$1 uses=$2 hosts=IP:127.0.0.1
	shift 2
	for host; do hosts="$hosts,DNS:$host"; done
	printf 'subjectAltName=%s\nextendedKeyUsage=%s\n' "$hosts" "$uses" >extensions
	request "$name" | openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -days 825 -extfile extensions -out "$name.crt"
	rm extensions
}

if [ ! -f ca.crt ]; then
	printf 'basicConstraints=critical,CA:TRUE\nkeyUsage=critical,keyCertSign\n' >extensions
	# In one pipeline, the key could be read before it is written.
	own=$(request ca)
	printf '%s\n' "$own" | openssl x509 -req -signkey ca.key -days 3650 -extfile extensions -out ca.crt
fi
certify https serverAuth localhost hub hub-1 hub-2 "$@"
certify postgres serverAuth postgres
# Only this one may also be a client, which is what admits a node to the NATS cluster.
certify nats serverAuth,clientAuth nats-0.nats nats-1.nats nats-2.nats

issuer=$(assay hub issuer hub.key)
# NATS would take a password that starts with a digit for a number.
[ -f ../.env ] || printf 'POSTGRES_PASSWORD=p%s\nNATS_PASSWORD=p%s\nNATS_ISSUER=%s\n' "$(openssl rand -hex 24)" "$(openssl rand -hex 24)" "$issuer" >../.env
# Each container's own user reads the files that are mounted for it. The folder keeps this host's other users out.
chmod 644 ./*.crt https.key postgres.key nats.key hub.key
