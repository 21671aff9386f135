#!/usr/bin/env bash
# Runs a multi-step job with mrjob's `-r hadoop` through the shims, on a throwaway cluster.
# usage: mrjob.sh SENGI PYTHON    where PYTHON has mrjob, which needs Python 3.11 or older
set -euo pipefail
sengi=$(realpath "$1")
python=$(realpath --no-symlinks "$(command -v "$2")")
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
export SENGI_HOME=$scratch/home
trap '"$sengi" cluster down; rm -rf "$scratch"' EXIT
cd "$scratch"

"$sengi" cluster up
"$sengi" shims shims
printf 'to be or not to be\nthat is the question\nto sleep\n' >poem.txt
cp "$here/word_frequency.py" .
PATH=$scratch/shims:$PATH "$python" word_frequency.py -r hadoop --no-conf -D mapreduce.job.reduces=2 poem.txt \
    >output 2>log || { cat log >&2; exit 1; }

cut -f1,2 output | sort | diff - <(printf '1\t"is not or question sleep that the"\n2\t"be"\n3\t"to"\n')
# mrjob prints the counters that it has parsed, and never the lines that it parsed them from.
grep -E '^\s+(lines|frequencies)=' log | diff - <(printf '\t\tlines=3\n\t\tfrequencies=3\n')
echo "mrjob read its output and counters"
