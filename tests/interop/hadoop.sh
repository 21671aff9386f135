#!/usr/bin/env bash
# Hadoop's own shell and PySpark read a file, see its blocks and write back over webhdfs://, on a throwaway cluster.
# usage: hadoop.sh SENGI PYTHON    where PYTHON has pyspark, whose jars include Hadoop's client. It needs Java.
set -euo pipefail
sengi=$(realpath "$1")
python=$(realpath --no-symlinks "$(command -v "$2")")
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
export SENGI_HOME=$scratch/home HADOOP_TOKEN_FILE_LOCATION=$scratch/token
trap '"$sengi" cluster down; rm -rf "$scratch"' EXIT
cd "$scratch"

"$sengi" cluster up
"$sengi" token --hadoop "$HADOOP_TOKEN_FILE_LOCATION"
url=$("$sengi" cluster status | sed -n 's/^Web: http/webhdfs/p')
jars=$("$python" -c 'import pyspark; print(pyspark.__path__[0])')/jars
echo '<configuration/>' >core-site.xml
hadoop_fs() { java -XX:TieredStopAtLevel=1 -cp ".:$jars/*" org.apache.hadoop.fs.FsShell "$@"; }

seq 500000 >numbers
hadoop_fs -D dfs.blocksize=1048576 -put numbers "$url/numbers"
"$sengi" fs cat /numbers | cmp - numbers
hadoop_fs -cat "$url/numbers" | cmp - numbers
hadoop_fs -ls "$url/" | grep -E '^-rw-r--r-- +3 .* 3388895 .*/numbers$'
echo "hadoop fs wrote, read and listed a file"

SPARK_LOCAL_IP=127.0.0.1 "$python" "$here/spark.py" "$url/numbers" "$url/result"
"$sengi" fs cat '/result/csv/part-*' | diff - <(echo 500000,125000250000)
echo "PySpark read the file by its blocks and wrote a result"
