#!/bin/bash
# Gates many drafter checkpoints against one baseline, each on its own GPU and its own vLLM.
#
#   MODEL=org/target BASELINE=baseline.json \
#     sbatch --array="1-$(grep -c . checkpoints.txt)" gate-checkpoints.sbatch checkpoints.txt [VLLM FLAG...]
#
# checkpoints.txt has one path a line. METHOD (eagle3), K (3), OUT (results) and PUSHGATEWAY are optional.
# A task's exit code is the gate's.
#
#SBATCH --job-name=speceval-gate
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
#SBATCH --output=speceval-%A-%a.log
set -euo pipefail

refuse() {
  echo "$1" >&2
  exit 2 # the shell's own 1 would read as a regression
}
[[ -n ${MODEL:-} && -f ${BASELINE:-} && -f ${1:-} && -n ${SLURM_ARRAY_TASK_ID:-} ]] ||
  refuse "set MODEL and BASELINE, and submit with --array and a list of checkpoints: see the top of this script"
checkpoint=$(awk -v task="$SLURM_ARRAY_TASK_ID" 'NF && ++n == task' "$1")
[[ -n $checkpoint ]] || refuse "$1 has no checkpoint number $SLURM_ARRAY_TASK_ID: count from 1"
shift

mkdir -p "${OUT:=results}" || refuse "cannot make $OUT"
stem=$OUT/$SLURM_ARRAY_TASK_ID-$(basename "$checkpoint")
port=$((20000 + SLURM_JOB_ID % 10000)) # tasks may share a node, and each has its own job id
config=$(python3 -c 'import json, sys; print(json.dumps(
  {"method": sys.argv[1], "model": sys.argv[2], "num_speculative_tokens": int(sys.argv[3])}))' \
  "${METHOD:-eagle3}" "$checkpoint" "${K:-3}") || refuse "K must be a whole number"

vllm serve "$MODEL" --host 127.0.0.1 --port "$port" --speculative-config "$config" "$@" >"$stem.vllm.log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true' EXIT

# A checkpoint that cannot load must not hold its GPU until the time limit.
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
  if ! kill -0 "$server" 2>/dev/null; then
    echo "vLLM did not start: see $stem.vllm.log" >&2
    exit 3
  fi
  sleep 2
done

speceval gate --baseline "$BASELINE" --target "http://127.0.0.1:$port" --out "$stem.json" --junit "$stem.xml" \
  --label "checkpoint=$checkpoint" ${PUSHGATEWAY:+--pushgateway "$PUSHGATEWAY"}
