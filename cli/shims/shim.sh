#!/bin/sh
# Written by `sengi shims`. Runs Hadoop's command lines with sengi.
program='@PROGRAM@'
sengi='@SENGI@'

refuse() {
    printf '%s\n' "$program: $1" >&2
    exit 1
}

fsck() {
    for word do
        shift
        case $word in
        -locations | -blocks | -racks | -files) locations=--locations ;;
        -list-corruptfileblocks | -openforwrite) ;;
        -move | -delete) refuse "fsck only reports; remove the files that it names with \`hdfs dfs -rm\`" ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    exec "$sengi" fsck ${locations:+"$locations"} "$@"
}

job() {
    action=${1#-}
    [ $# -eq 0 ] || shift
    case $action in
    list) exec "$sengi" job list ;;
    status | logs | kill) exec "$sengi" job "$action" "$@" ;;
    *) refuse 'job takes -list, -status ID, -logs ID or -kill ID' ;;
    esac
}

jar() {
    case ${1##*/} in
    hadoop*streaming*.jar) shift && exec "$sengi" streaming "$@" ;;
    *) refuse "there is no JVM to run ${1:-a jar}; use hadoop-streaming*.jar, or a built-in job from \`sengi run\`" ;;
    esac
}

# These options choose a JVM's settings, and sengi takes its own from $SENGI_HOME.
while [ $# -ge 2 ] && { [ "$1" = --config ] || [ "$1" = --loglevel ]; }; do
    shift 2
done

locations=
command=$1
[ $# -eq 0 ] || shift
case $command in
fs | dfs) exec "$sengi" fs "$@" ;;
streaming | pipes) exec "$sengi" "$command" "$@" ;;
fsck | job | jar) "$command" "$@" ;;
# Tools read the first line to choose among Hadoop's spellings.
version) echo 'Hadoop 3.5.0' && printf 'These commands are answered by ' && exec "$sengi" --version ;;
*) refuse "${command:+$command is not supported; }sengi answers fs, dfs, fsck, streaming, jar, pipes, job and version" ;;
esac
