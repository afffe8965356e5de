#!/bin/bash
# Analyses a folder of slides on one Slurm allocation, with a broker of its own:
#   sbatch hetra.sbatch SCANS RESULTS [FLAGS OF hetra submit]
# After a time limit or a preemption, submit it again: finished slides and saved tiles are kept.
#SBATCH --job-name=hetra
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=4:00:00
set -euo pipefail
scans=${1:?give a folder of slides} results=${2:?give a folder for the results}
shift 2
mkdir -p "$results"

# Only this user can read the folder, and the token is on no command line.
store=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$store"' EXIT
token=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')
echo "authorization { token: \"$token\" }" >"$store/nats.conf"
PATH=$PATH:/usr/sbin nats-server -js -sd "$store" -c "$store/nats.conf" -p -1 --ports_file_dir "$store" &
broker=$!
until port=$(grep -ohsP -m1 '"nats":\["[^"]*:\K\d+(?=")' "$store"/*.ports); do
    kill -0 "$broker"
    sleep 0.1
done
export NATS_URL="nats://$token@$SLURMD_NODENAME:$port"
until hetra status &>/dev/null; do
    kill -0 "$broker" && ((SECONDS < 60)) || { hetra status; break; }
    sleep 0.5
done

srun --cpu-bind=none --kill-on-bad-exit=0 --wait=0 hetra node --root "$scans" --root "$results" &
nodes=$!
hetra submit "$scans" --out "$results" --wait "$@" &
submitter=$!

# The job would wait for ever if every node had gone.
status=0
wait -n -p first "$nodes" "$submitter" || status=$?
[ "$first" = "$submitter" ] || exit 1
scancel --signal=TERM "$SLURM_JOB_ID"
wait "$nodes" || true
exit "$status"
