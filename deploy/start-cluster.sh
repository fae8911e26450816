#!/usr/bin/env bash
# Runs a Dask scheduler and workers with mutual TLS, until it is interrupted. Needs Bash 4.4.
set -euo pipefail

usage() {
    cat >&2 <<'END'
Usage: start-cluster.sh [-t FOLDER] [-p PORT] [-w PROCESSES] [-m MEMORY] [SCHEDULER_HOST WORKER_HOST...]

With no hosts, everything runs here and listens on loopback only.
  -t  The certificates, which are made if the folder is absent (default: cluster-tls)
  -p  The scheduler's port (default: 8786)
  -w  Worker processes on each host (default: one for each core)
  -m  Memory for each process, such as 2GB (default: an even share of the host's)
SSH replaces the command `ssh -o BatchMode=yes`. DASK is the path of `dask` on the hosts.
END
    exit 2
}

# Runs on each host. The certificates come on standard input, and the end of it means stop.
node() {
    local folder certificate key pid
    read -r certificate && read -r key || exit 1
    folder=$(mktemp -d)
    base64 -d <<<"$certificate" >"$folder/tls.crt"
    base64 -d <<<"$key" >"$folder/tls.key"
    # The HTTP port is open even with no dashboard, and has no TLS, so it stays on loopback.
    POLARS_MAX_THREADS=1 "$@" --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0 \
        --tls-ca-file "$folder/tls.crt" --tls-cert "$folder/tls.crt" --tls-key "$folder/tls.key" &
    pid=$!
    trap '' INT HUP TERM
    { cat >/dev/null && kill "$pid"; } <&0 >/dev/null 2>&1 &
    wait "$pid"
    set -- $?
    rm -rf "$folder"
    exit "$1"
}

start() {
    local host=$1 script pipe
    shift
    script="$(declare -f node); node $(printf '%q ' "${DASK:-dask}" "$@")"
    if [[ $host == 127.0.0.1 ]]; then
        exec {pipe}> >(exec bash -c "$script")
    else
        # The host's own shell reads this, so it is quoted in the way that all shells share.
        exec {pipe}> >(exec "${ssh[@]}" -- "$host" "bash -c '${script//\'/\'\\\'\'}'")
    fi
    pids+=($!) pipes+=("$pipe")
    for file in tls.crt tls.key; do
        printf '%s\n' "$(base64 <"$tls/$file" | tr -d '\n')" >&"$pipe"
    done
}

stop() {
    for pipe in "${pipes[@]}"; do exec {pipe}>&-; done
    wait "${pids[@]}" 2>/dev/null || true
}

tls=cluster-tls port=8786 processes=0 memory=auto pids=() pipes=()
read -ra ssh <<<"${SSH:-ssh -o BatchMode=yes}"
while getopts t:p:w:m: option; do
    case $option in
    t) tls=$OPTARG ;;
    p) port=$OPTARG ;;
    w) processes=$OPTARG ;;
    m) memory=$OPTARG ;;
    *) usage ;;
    esac
done
shift $((OPTIND - 1))
(($# != 1)) || usage
(($#)) || set -- 127.0.0.1 127.0.0.1
[[ -d $tls ]] || scaleprep certificates "$tls" >&2
if [[ ! -r $tls/tls.crt || ! -r $tls/tls.key ]]; then
    echo "$tls lacks tls.crt or tls.key. Make them with: scaleprep certificates $tls" >&2
    exit 1
fi

trap stop EXIT
trap 'exit 130' INT TERM
address=tls://$1:$port
start "$1" scheduler --host "$1" --port "$port"
for host in "${@:2}"; do
    # Dask counts a negative number from the cores: -1 is one for each.
    start "$host" worker "$address" --host "$host" --nthreads 1 \
        --nworkers "$((processes ? processes : -1))" --memory-limit "$memory" --death-timeout 60
done
printf 'Add to a command: --scheduler %q --tls %q\n' "$address" "$tls"
wait "${pids[0]}"
