"""Download SmolLM2-1.7B-Instruct and write it as a GGUF file that can call tools.

Usage: convert.py OUT.gguf

This is the demo's last resort, not a general converter: llama.cpp's own needs
PyTorch, and packaged builds leave it out.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# The model's own template drops tools, calls and results.
TEMPLATE = Path(__file__).with_name("chatml-tools.jinja")


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(REPO, name)).read_bytes()


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(fetch("tokenizer.json"))
    vocab: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.__getitem__)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    kind = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kind.CONTROL if t in special else kind.NORMAL for t in tokens])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)  # the template opens every turn itself
    out.add_chat_template(TEMPLATE.read_text(encoding="utf-8"))


def from_bfloat16(tensor: dict[str, Any]) -> NDArray[np.float32]:
    """Widen a type that NumPy lacks: a bfloat16 is the top half of a float32."""
    if tensor["dtype"] != "BF16":
        raise ValueError(f"want BF16 weights, got {tensor['dtype']}")
    bits = np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor["shape"])


def interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder rows for llama.cpp, which rotates a head's neighbours, not its halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def add_weights(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.deserialize(fetch("model.safetensors"))):
        target = names.get_name(name, try_suffixes=[".weight"])
        if target is None:
            raise ValueError(f"unknown tensor {name}")
        weights = from_bfloat16(tensor)
        if name.endswith("q_proj.weight"):
            weights = interleave(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave(weights, config["num_key_value_heads"])
        # llama.cpp wants the norms, which are the only vectors, in full precision.
        if weights.ndim == 1:
            out.add_tensor(target, weights)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            out.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)


def convert(dest: Path) -> None:
    config = json.loads(fetch("config.json"))
    partial = dest.with_suffix(".part")
    out = gguf.GGUFWriter(partial, "llama")
    out.add_name(REPO)
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    add_shape(out, config)
    add_tokenizer(out, config)
    add_weights(out, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    partial.replace(dest)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]))
