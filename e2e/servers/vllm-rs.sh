#!/usr/bin/env bash
# Prints the path of vLLM's Rust benchmark client, the peer in BenchmarkLoadAgainstPeer. Fetches it on first use.
set -euo pipefail
home=${XDG_CACHE_HOME:-$HOME/.cache}/speceval-servers/vllm-rs

if [ ! -x "$home/vllm/vllm-rs" ]; then
  python3 -m pip download -q --no-deps --only-binary :all: -d "$home" vllm==0.36.0 >&2
  python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extract("vllm/vllm-rs", sys.argv[2])' \
    "$home"/vllm-*.whl "$home"
  rm "$home"/vllm-*.whl
  chmod +x "$home/vllm/vllm-rs"
fi
echo "$home/vllm/vllm-rs"
