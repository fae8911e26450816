#!/usr/bin/env bash
#SBATCH --job-name=scaleprep
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --output=scaleprep-%j.log
#
# This job holds the scheduler and the driver, and submits the workers' jobs itself. Submit it
# from a folder that all nodes share, with scaleprep's environment active:
#
#   sbatch job.sbatch --jobs 8 --cores 16 --memory 64GB -- run recipe.toml data/ -o ready/
#
# Slurm runs a copy of this file, so ON_SLURM names on_slurm.py if it is not in that folder.
set -euo pipefail
exec python "${ON_SLURM:-on_slurm.py}" "$@" --log --record "scaleprep-$SLURM_JOB_ID.json"
