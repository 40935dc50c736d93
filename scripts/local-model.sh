#!/usr/bin/env bash
# Small, real models behind an OpenAI-compatible API on loopback, served by llama.cpp.
#
#   local-model.sh with CMD...         run CMD against a chat server on port $MODEL_PORT (18080),
#                                      named in $PORTENT_TEST_MODEL_URL
#   local-model.sh embeddings CMD...   run CMD against an embedding server on port $EMBEDDING_PORT (18081),
#                                      named in $PORTENT_TEST_EMBEDDING_URL
#   local-model.sh install             only download llama.cpp and the models
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/common.sh
source "$scripts/common.sh"

version=9222
gguf_version=0.17.1
server=

choose_chat() {
  model=HuggingFaceTB/SmolLM2-135M-Instruct
  revision=12fd25f77366fa6b3b4b768ec3050bf629380bac
  weights=$cache/${model#*/}-${revision:0:7}-q8_0.gguf
  port=${MODEL_PORT:-18080}
  port_variable=MODEL_PORT
  options=(--ctx-size 8192)
}

choose_embeddings() {
  model=sentence-transformers/all-MiniLM-L6-v2
  revision=1110a243fdf4706b3f48f1d95db1a4f5529b4d41
  weights=$cache/${model#*/}-${revision:0:7}-f32.gguf
  port=${EMBEDDING_PORT:-18081}
  port_variable=EMBEDDING_PORT
  # An encoder sees all of an input at once, so a batch must be as large as the context.
  options=(--embeddings --pooling mean --ctx-size 1024 --batch-size 1024 --ubatch-size 1024)
}

provide() { conda_install "$@" || die "could not install $2 from conda-forge (this needs micromamba, mamba or conda)"; }

install() {
  local file
  has curl || install_packages 'curl ca-certificates' curl
  provide "llama.cpp-$version" "llama.cpp=$version=cpu*"
  [ ! -f "$weights" ] || return 0
  provide "gguf-$gguf_version" "gguf=$gguf_version"
  say "Downloading $model"
  for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
    curl -fsSL --retry 3 -o "$scratch/$file" "https://huggingface.co/$model/resolve/$revision/$file" ||
      die "could not download $file of $model"
  done
  "$cache/gguf-$gguf_version/bin/python" -I "$scripts/to_gguf.py" "$scratch" "$weights.partial" >&2
  mv "$weights.partial" "$weights"
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

start() {
  install
  ! listening "$port" || die "port $port is taken; set $port_variable to another"
  # One slot, so that concurrent requests queue instead of competing for the context.
  "$cache/llama.cpp-$version/bin/llama-server" --model "$weights" --alias "$model" --host 127.0.0.1 --port "$port" \
    "${options[@]}" --parallel 1 --cache-ram 0 --no-ui </dev/null >"$scratch/server.log" 2>&1 &
  server=$!
  disown
  for _ in $(seq 600); do
    sleep 0.2
    kill -0 "$server" 2>/dev/null || break
    if curl -fs --noproxy '*' --max-time 2 -o /dev/null "http://127.0.0.1:$port/health"; then
      say "$model is running on 127.0.0.1:$port"
      return
    fi
  done
  die "the model server did not start: $(tail -n 20 "$scratch/server.log")"
}

# KILL because the server has nothing to save.
stop() {
  [ -n "$server" ] || return 0
  kill -KILL "$server" 2>/dev/null || return 0
  while kill -0 "$server" 2>/dev/null; do sleep 0.1; done
}

scratch=$(mktemp -d)
trap 'stop; rm -rf "$scratch"' EXIT

case ${1:-} in
  install)
    choose_chat
    install
    choose_embeddings
    install
    ;;
  with)
    shift
    [ $# -gt 0 ] || die "usage: local-model.sh with COMMAND..."
    choose_chat
    start
    PORTENT_TEST_MODEL_URL=http://127.0.0.1:$port/v1 "$@"
    ;;
  embeddings)
    shift
    [ $# -gt 0 ] || die "usage: local-model.sh embeddings COMMAND..."
    choose_embeddings
    start
    PORTENT_TEST_EMBEDDING_URL=http://127.0.0.1:$port/v1 "$@"
    ;;
  *) die "usage: local-model.sh with COMMAND... | embeddings COMMAND... | install" ;;
esac
