# /// script
# dependencies = ["gguf", "ml_dtypes", "numpy", "safetensors"]
# ///
"""Write granite-4.0-350m's safetensors as an 8-bit GGUF, without torch: to_gguf.py FOLDER OUT.

Every layer of this model is attention, so it is stored as llama.cpp's plain `granite` architecture.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors.numpy import load_file

folder = Path(sys.argv[1])
out = sys.argv[2]
config = json.loads((folder / "config.json").read_text())
tokenizer = json.loads((folder / "tokenizer.json").read_text())
heads = config["num_attention_heads"]
kv_heads = config["num_key_value_heads"]

writer = gguf.GGUFWriter(out, "granite")
writer.add_name("granite-4.0-350m")
writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["shared_intermediate_size"])
writer.add_head_count(heads)
writer.add_head_count_kv(kv_heads)
writer.add_rope_dimension_count(config["hidden_size"] // heads)
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_vocab_size(config["vocab_size"])
writer.add_attention_scale(config["attention_multiplier"])
writer.add_embedding_scale(config["embedding_multiplier"])
writer.add_residual_scale(config["residual_multiplier"])
writer.add_logit_scale(config["logits_scaling"])

tokens = {index: (text, gguf.TokenType.NORMAL) for text, index in tokenizer["model"]["vocab"].items()}
for added in tokenizer["added_tokens"]:
    tokens[added["id"]] = added["content"], gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
texts, types = zip(*(tokens[index] for index in range(config["vocab_size"])), strict=True)
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("dbrx")
writer.add_token_list(list(texts))
writer.add_token_types(list(types))
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_pad_token_id(config["pad_token_id"])
writer.add_add_bos_token(False)


def put(name: str, tensor: np.ndarray) -> None:
    tensor = tensor.astype(np.float32)
    if tensor.ndim == 1:
        writer.add_tensor(f"{name}.weight", tensor)
    else:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(f"{name}.weight", gguf.quants.quantize(tensor, kind), raw_dtype=kind)


def interleaved(tensor: np.ndarray, count: int) -> np.ndarray:
    """llama.cpp rotates neighbouring pairs, where transformers rotates the two halves of a head."""
    return tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


weights = load_file(folder / "model.safetensors")
put("token_embd", weights["model.embed_tokens.weight"])
put("output_norm", weights["model.norm.weight"])
for layer in range(config["num_hidden_layers"]):
    prefix = f"model.layers.{layer}."
    own = {
        name.removeprefix(prefix).removesuffix(".weight"): w for name, w in weights.items() if name.startswith(prefix)
    }
    gate, up = np.split(own["shared_mlp.input_linear"], 2)
    for name, tensor in {
        "attn_norm": own["input_layernorm"],
        "attn_q": interleaved(own["self_attn.q_proj"], heads),
        "attn_k": interleaved(own["self_attn.k_proj"], kv_heads),
        "attn_v": own["self_attn.v_proj"],
        "attn_output": own["self_attn.o_proj"],
        "ffn_norm": own["post_attention_layernorm"],
        "ffn_gate": gate,
        "ffn_up": up,
        "ffn_down": own["shared_mlp.output_linear"],
    }.items():
        put(f"blk.{layer}.{name}", tensor)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
