#!/usr/bin/env bash
# Runs a real llama-server on the CPU, in the foreground. Installs it on first use, with micromamba.
#   llamacpp.sh PORT draft [K]    SmolLM2-135M drafts for SmolLM2-360M
#   llamacpp.sh PORT none         SmolLM2-360M alone
#   llamacpp.sh install           only install
set -euo pipefail
home=${XDG_CACHE_HOME:-$HOME/.cache}/speceval-servers/llamacpp

if [ ! -e "$home/ready" ]; then
  micromamba create -q -y -p "$home/env" -c conda-forge 'llama.cpp=*=cpu*'
  python3 -m venv "$home/convert"
  "$home/convert/bin/pip" install -q gguf ml_dtypes safetensors huggingface_hub
  for size in 135M 360M; do
    "$home/convert/bin/python" "$(dirname "$0")/to_gguf.py" "HuggingFaceTB/SmolLM2-$size-Instruct" "$home/f16.gguf"
    "$home/env/bin/llama-quantize" "$home/f16.gguf" "$home/$size.gguf" Q8_0  # four times as fast as f16 in this build
  done
  touch "$home/ready"
fi

[ "$1" = install ] && exit
port=$1 mode=$2 k=${3:-3}
draft=()
[ "$mode" = draft ] && draft=(--spec-type draft-simple --model-draft "$home/135M.gguf" --spec-draft-n-max "$k")
exec "$home/env/bin/llama-server" --host 127.0.0.1 --port "$port" \
  --model "$home/360M.gguf" --alias SmolLM2-360M-Instruct --ctx-size 8192 --metrics "${draft[@]}"
