#!/usr/bin/env bash
# The batch job on a Slurm of one node, in a network namespace. Needs root, iproute2, slurm-wlm,
# munge and scaleprep's extra "cluster".
# shellcheck source=deploy/trials/common.sh
source "$(dirname "$0")/common.sh"

add_host 1
node=$(hostname -s)
export SLURM_CONF=$work/slurm.conf ON_SLURM=$deploy/slurm/on_slurm.py
cat >slurm.conf <<END
ClusterName=trial
SlurmctldHost=$node(10.77.0.1)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=$node NodeAddr=10.77.0.1 CPUs=4 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES State=UP
END
# No control groups are used, but slurmd would look for them to tell their version.
echo CgroupPlugin=cgroup/v1 >cgroup.conf
mkdir state spool
chmod 755 .
mungekey --create --keyfile munge.key
on 1 munged --foreground --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" >munge.log 2>&1 &
eventually test -S munge.socket
on 1 slurmctld -D >slurmctld.log 2>&1 &
on 1 slurmd -D >slurmd.log 2>&1 &
make_job
idle() { [[ $(on 1 sinfo -h -o %t) == idle && -z $(on 1 squeue -h) ]]; }
eventually idle

on 1 sbatch --wait "$deploy/slurm/job.sbatch" --jobs 2 --cores 1 --memory 1GB --wait 300 -- \
    run recipe.toml input -o ready
cat scaleprep-*.log
same_as_threads ready scaleprep-*.json
eventually idle
if compgen -G '.dask-jobqueue*'; then exit 1; fi
echo "The workers' jobs and the key are gone."
