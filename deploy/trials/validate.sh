#!/usr/bin/env bash
# Checks the files that the other trials do not run. Needs shellcheck, hadolint and docker-compose;
# and jsonschema and PyYAML. Takes the operator's daskjob.yaml, from the package dask-kubernetes.
set -euo pipefail
definition=$(realpath "${1:?Name daskjob.yaml, the definition of the resource}")
cd "$(dirname "$0")/../.."

shellcheck -x deploy/*.sh deploy/slurm/job.sbatch deploy/trials/*.sh
hadolint deploy/Dockerfile
DATA=/data docker-compose -f deploy/compose.yaml --profile job config --quiet
python - "$definition" <<'END'
import sys
import jsonschema, yaml


def closed(schema):
    """Kubernetes drops a field that it does not know, so a misspelt one must fail here."""
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        closed(inner)
    return schema


(version,) = yaml.safe_load(open(sys.argv[1]))["spec"]["versions"]
job = yaml.safe_load(open("deploy/kubernetes/job.yaml"))
assert job["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
jsonschema.validate(job["spec"], closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))
END
echo PASSED
