#!/usr/bin/env bash
# A small, real language model behind an OpenAI-compatible API on loopback, served by llama.cpp.
#
#   local-model.sh with CMD...   run CMD against a server on port $MODEL_PORT (18080),
#                                named in $PORTENT_TEST_MODEL_URL
#   local-model.sh install       only download llama.cpp and the model
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/common.sh
source "$scripts/common.sh"

version=9222
gguf_version=0.17.1
model=HuggingFaceTB/SmolLM2-135M-Instruct
revision=12fd25f77366fa6b3b4b768ec3050bf629380bac
weights=$cache/${model#*/}-${revision:0:7}-q8_0.gguf
port=${MODEL_PORT:-18080}
server=

provide() { conda_install "$@" || die "could not install $2 from conda-forge (this needs micromamba, mamba or conda)"; }

# convert DIRECTORY OUTPUT. conda-forge does not ship llama.cpp's converter, which would also need PyTorch.
convert() {
  "$cache/gguf-$gguf_version/bin/python" -I - "$@" <<'EOF'
import json
import sys
from pathlib import Path

import gguf
import numpy as np

source = Path(sys.argv[1])
config = json.loads((source / "config.json").read_bytes())
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
out = gguf.GGUFWriter(sys.argv[2], "llama")
out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
out.add_quantization_version(gguf.GGML_QUANT_VERSION)
out.add_block_count(config["num_hidden_layers"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads)
out.add_head_count_kv(kv_heads)
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

tokenizer = json.loads((source / "tokenizer.json").read_bytes())
vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
gguf.SpecialVocab(source, load_merges=True).add_to_gguf(out)

# The safetensors file is read directly because NumPy has no bfloat16, the top half of a float32.
data = (source / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(data[:8], "little")
header = json.loads(data[8:start])
header.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in header.items():
    assert entry["dtype"] == "BF16", name
    shape = entry["shape"]
    halves = np.frombuffer(data, "<u2", np.prod(shape), start + entry["data_offsets"][0])
    tensor = (halves.astype(np.uint32) << 16).view(np.float32).reshape(shape)
    # llama.cpp rotates adjacent rows of each head, where Transformers pairs its two halves.
    if count := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
        tensor = tensor.reshape(count, 2, -1, shape[1]).swapaxes(1, 2).reshape(shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(tensor, kind), raw_dtype=kind)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
EOF
}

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
  convert "$scratch" "$weights.partial" >&2
  mv "$weights.partial" "$weights"
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

start() {
  install
  ! listening "$port" || die "port $port is taken; set MODEL_PORT to another"
  # One slot, so that concurrent requests queue instead of competing for the context.
  "$cache/llama.cpp-$version/bin/llama-server" --model "$weights" --alias "$model" --host 127.0.0.1 --port "$port" \
    --ctx-size 8192 --parallel 1 --cache-ram 0 --no-ui </dev/null >"$scratch/server.log" 2>&1 &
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
  install) install ;;
  with)
    shift
    [ $# -gt 0 ] || die "usage: local-model.sh with COMMAND..."
    start
    PORTENT_TEST_MODEL_URL=http://127.0.0.1:$port/v1 "$@"
    ;;
  *) die "usage: local-model.sh with COMMAND... | install" ;;
esac
