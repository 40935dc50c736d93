"""Converts a SmolLM2 (to 8 bits) or MiniLM checkpoint to a GGUF file: to_gguf.py DIRECTORY OUTPUT.

conda-forge does not ship llama.cpp's converter, which would also need PyTorch.
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Config = dict[str, Any]

# llama.cpp refuses long inputs instead of truncating them, and 1,000 characters can be as many tokens, so
# MiniLM's 512 positions are repeated. Inputs that fit in 512 tokens are unaffected.
BERT_POSITIONS = 1024


def read_tokens(source: Path) -> tuple[list[str], set[str]]:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    return sorted(vocabulary, key=lambda token: vocabulary[token]), special


def add_tokens(out: gguf.GGUFWriter, tokens: list[str], special: set[str]) -> None:
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])


def read_tensors(
    source: Path, architecture: gguf.MODEL_ARCH, config: Config, unused: tuple[str, ...] = ()
) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Reads a safetensors file directly, because NumPy has no bfloat16, the top half of a float32."""
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    data = (source / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name.startswith(("__metadata__", *unused)):
            continue
        gguf_name = names.get_name(name, try_suffixes=[".weight", ".bias"])
        if gguf_name is None:
            sys.exit(f"error: {name} is not a tensor of the {architecture.name} architecture")
        count, offset = math.prod(entry["shape"]), start + entry["data_offsets"][0]
        if entry["dtype"] == "BF16":
            bits = np.frombuffer(data, "<u2", count, offset).astype(np.uint32) << 16
        elif entry["dtype"] == "F32":
            bits = np.frombuffer(data, "<u4", count, offset)
        else:
            sys.exit(f"error: {name} is {entry['dtype']}, not BF16 or F32")
        yield gguf_name, bits.view(np.float32).reshape(entry["shape"])


def add_llama(out: gguf.GGUFWriter, source: Path, config: Config) -> None:
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    out.add_context_length(config["max_position_embeddings"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])

    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    add_tokens(out, *read_tokens(source))
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(out)

    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    for name, tensor in read_tensors(source, gguf.MODEL_ARCH.LLAMA, config):
        # llama.cpp rotates adjacent rows of each head, where Transformers pairs its two halves.
        if count := heads.get(name.split(".")[-2]):
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        out.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)


def add_bert(out: gguf.GGUFWriter, source: Path, config: Config) -> None:
    out.add_file_type(gguf.LlamaFileType.ALL_F32)
    out.add_context_length(BERT_POSITIONS)
    out.add_layer_norm_eps(config["layer_norm_eps"])
    out.add_causal_attention(False)

    tokens, special = read_tokens(source)
    out.add_tokenizer_model("bert")
    out.add_token_type_count(config["type_vocab_size"])
    # llama.cpp marks the pieces that start a word, where WordPiece marks those that continue one.
    pieces = [t if t in special else t[2:] if t.startswith("##") else "\u2581" + t for t in tokens]
    add_tokens(out, pieces, special)
    gguf.SpecialVocab(source).add_to_gguf(out)

    for name, tensor in read_tensors(source, gguf.MODEL_ARCH.BERT, config, ("pooler.", "embeddings.position_ids")):
        if name == "position_embd.weight":
            tensor = np.resize(tensor, (BERT_POSITIONS, tensor.shape[1]))
        out.add_tensor(name, tensor)


def convert(source: Path, output: Path) -> None:
    config: Config = json.loads((source / "config.json").read_bytes())
    add_model = {"llama": add_llama, "bert": add_bert}.get(config["model_type"])
    if add_model is None:
        sys.exit(f"error: the model is {config['model_type']}, not llama or bert")
    out = gguf.GGUFWriter(output, config["model_type"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    add_model(out, source, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: to_gguf.py DIRECTORY OUTPUT")
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
