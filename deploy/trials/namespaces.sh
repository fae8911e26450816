#!/usr/bin/env bash
# start-cluster.sh over SSH on three hosts that are network namespaces, with the data on a mock of
# S3. Needs root, iproute2, OpenSSH's server and scaleprep's extra "test".
# shellcheck source=deploy/trials/common.sh
source "$(dirname "$0")/common.sh"

for host in 1 2 3 4; do add_host $host; done
settings=(
    AWS_ACCESS_KEY_ID=trial-key-id AWS_SECRET_ACCESS_KEY=trial-secret AWS_DEFAULT_REGION=us-east-1
    AWS_ENDPOINT_URL=http://10.77.0.1:9000 AWS_EC2_METADATA_DISABLED=true no_proxy=10.77.0.1
    PYTHONPATH="${PYTHONPATH:-}"
)
export "${settings[@]}"
on 1 moto_server -H 10.77.0.1 -p 9000 >s3.log 2>&1 &

ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f user_key
echo "10.77.0.* $(cat host_key.pub)" >known_hosts
mkdir -p /run/sshd private
for host in 2 3 4; do
    # Each has a disk of its own at the same path.
    # shellcheck disable=SC2016
    on $host sh -c 'mount -t tmpfs none private && exec "$@"' sh "$(command -v sshd)" -D -e \
        -f /dev/null -h "$work/host_key" -o "ListenAddress=10.77.0.$host" -o StrictModes=no \
        -o "AuthorizedKeysFile=$work/user_key.pub" -o PasswordAuthentication=no -o PidFile=none \
        -o KbdInteractiveAuthentication=no -o "SetEnv=${settings[*]}" 2>>ssh.log &
done
make_job
eventually on 1 python -c 'import s3fs; s3fs.S3FileSystem().mkdir("data")'
on 1 python -c 'import s3fs; s3fs.S3FileSystem().put("input", "data/input", recursive=True)'

SSH="ssh -F /dev/null -o BatchMode=yes -i user_key -o UserKnownHostsFile=known_hosts" \
    DASK=$(command -v dask) ip netns exec "scaleprep-$$-1" \
    "$deploy/start-cluster.sh" -w 1 -m 1GB 10.77.0.2 10.77.0.3 10.77.0.4 >cluster.log 2>&1 &
launcher=$!
registered() { (($(grep -c 'Registered to' cluster.log) == 2)); }
eventually registered

cluster=(--scheduler tls://10.77.0.2:8786 --tls cluster-tls)
on 1 scaleprep run recipe.toml s3://data/input -o s3://data/ready "${cluster[@]}" \
    --log --record record.json 2>&1 | tee job.log
same_as_threads s3://data/ready record.json
grep -E '^10\.77\.0\.[34] .*PUT /data/' s3.log | cut -d' ' -f1 | sort | uniq -c

refused() {
    local status=0
    on 1 scaleprep "${@:2}" >refusal.log 2>&1 || status=$?
    tee -a job.log <refusal.log
    ((status == 4)) && grep -q "$1" refusal.log
}
scaleprep certificates other-tls
refused 'Cannot reach' statistics s3://data/input --scheduler tls://10.77.0.2:8786 --tls other-tls
refused 'Cannot reach' statistics s3://data/input --scheduler tcp://10.77.0.2:8786
cp -r input private/
refused 'does not see' statistics private/input "${cluster[@]}"
refused 'Workers cannot write' convert s3://data/input -o private/out "${cluster[@]}"

echo "Every port that another host can reach wants our certificate:"
for host in 2 3 4; do
    for address in $(on $host ss -Hltn | awk '{print $4}' | grep -Ev '^127\.0\.0\.1:|:22$'); do
        on 1 openssl s_client -tls1_2 -connect "$address" -cert cluster-tls/tls.crt \
            -key cluster-tls/tls.key </dev/null >/dev/null 2>&1
        if on 1 openssl s_client -tls1_2 -connect "$address" </dev/null >/dev/null 2>&1; then exit 1; fi
        echo "  $address"
    done
done
if grep -l trial-secret ./*.log record.json; then exit 1; fi

kill "$launcher"
only_sshd() { for host in 2 3 4; do (($(ip netns pids "scaleprep-$$-$host" | wc -l) == 1)) || return; done; }
eventually only_sshd
echo "Stopping the script left nothing running on the hosts."
