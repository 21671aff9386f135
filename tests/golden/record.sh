#!/bin/bash
# Records a small cluster as this build of sengi stores it. Usage: record.sh SENGI ARCHIVE.tar.gz
# Add an archive whenever a stored format gets a new version, and never replace an old one.
set -euo pipefail
sengi=$(realpath "$1")
archive=$(realpath "$2")
SENGI_HOME=$(mktemp -d)
export SENGI_HOME TZ=UTC
trap '"$sengi" cluster down; rm -rf "$SENGI_HOME"' EXIT
cd "$SENGI_HOME"

lines() { seq "$1" | awk '{ print "line", $1 % 97 }'; }

"$sengi" cluster up --set namenode.checkpoint_every_ms=100
"$sengi" fs mkdir -p /kept/empty /kept/données
"$sengi" fs touchz /kept/nothing
lines 10 | "$sengi" fs put - /kept/small
lines 10 | "$sengi" fs -D dfs.replication=1 put - /kept/données/single
lines 90000 | "$sengi" fs -D dfs.blocksize=300k put - /kept/blocks
lines 5000 | "$sengi" fs put - /kept/deleted
"$sengi" fs chown ann:staff /kept/small
"$sengi" fs chmod 1770 /kept/empty
"$sengi" admin backup backup
until [[ -n $(find namenode-1/data -name db -size +0) ]]; do sleep 0.1; done
"$sengi" cluster down

# With checkpoints as rare as usual, what follows is in the log alone.
"$sengi" cluster up
"$sengi" fs rm -skipTrash /kept/deleted
lines 7 | "$sengi" fs appendToFile - /kept/small
"$sengi" fs truncate 400000 /kept/blocks
lines 7 | "$sengi" fs appendToFile - /kept/blocks
"$sengi" run wordcount /kept/blocks /kept/counts
"$sengi" fs ls -R /kept >listing.txt
awk '/^-/ { print $8 }' listing.txt | xargs "$sengi" fs checksum >checksums.txt
"$sengi" cluster down --kill

# No private key goes in. Whoever opens the archive issues new certificates.
tar --create --gzip --sort=name --owner=0 --group=0 --file "$archive" ./*.txt ./*/data ./*/node.toml
