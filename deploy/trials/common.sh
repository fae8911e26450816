# shellcheck shell=bash
# What the trials share: a folder, a job, and network namespaces with no way out.
set -euo pipefail
# shellcheck disable=SC2034
deploy=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
spaces=()
cd "$work"

finish() {
    local status=$?
    for space in "${spaces[@]}"; do
        ip netns pids "$space" | xargs -r kill -9 2>/dev/null || true
        ip netns delete "$space"
    done
    if ((status)); then echo "FAILED. The logs are in $work"; else rm -rf "$work" && echo PASSED; fi
}
trap finish EXIT
trap 'exit 130' INT TERM

# The host numbered N has the address 10.77.0.N, on a bridge in the namespace of host 1.
add_host() {
    local space=scaleprep-$$-$1 hub=scaleprep-$$-1
    ip netns add "$space"
    spaces+=("$space")
    ip -n "$space" link set lo up
    if (($1 == 1)); then ip -n "$hub" link add bridge0 up type bridge; fi
    ip -n "$hub" link add "port$1" up master bridge0 type veth peer name eth0 netns "$space"
    ip -n "$space" address add "10.77.0.$1/24" dev eth0
    ip -n "$space" link set eth0 up
}

on() { ip netns exec "scaleprep-$$-$1" "${@:2}"; }

eventually() {
    for _ in $(seq 240); do
        if "$@" >/dev/null 2>&1; then return; fi
        sleep 0.5
    done
    echo "Never came true: $*"
    return 1
}

make_job() {
    python - <<'END'
import pathlib
import scaleprep as sp
from scaleprep.testing import example_table

sp.read(example_table(400_000)).write("input", file_rows=50_000)
steps = ("impute", "scale", "one_hot")
pathlib.Path("recipe.toml").write_text("".join(f'[[step]]\nuse = "{s}"\n' for s in steps))
END
}

# Takes an output and its run record.
same_as_threads() {
    on 1 python - "$@" <<'END'
import json, sys
import scaleprep as sp
from scaleprep.testing import assert_same

assert_same(sys.argv[1], sp.Recipe.load("recipe.toml").pipeline.fit_transform("input"), 1e-9)
record = json.load(open(sys.argv[2]))
assert record["rows_out"] == 400_000 and record["cluster"]["scheduler"].startswith("tls://"), record
print("The same as on threads:", record["cluster"])
END
}
