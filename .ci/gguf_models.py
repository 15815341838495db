"""Headers of language models whose builds the judges' own table lacks, at the sizes of published models."""

import os

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type


def attention(width, heads, cached_heads, head, queries=1):
    return {
        "attn_q.weight": (width, queries * heads * head),
        "attn_k.weight": (width, cached_heads * head),
        "attn_v.weight": (width, cached_heads * head),
        "attn_output.weight": (heads * head, width),
    }


def feed_forward(width, inner, suffix="", *stack):
    return {
        f"ffn_gate{suffix}.weight": (width, inner, *stack),
        f"ffn_up{suffix}.weight": (width, inner, *stack),
        f"ffn_down{suffix}.weight": (inner, width, *stack),
    }


def experts(width, inner, count, shared):
    routed = {"ffn_gate_inp.weight": (width, count), **feed_forward(width, inner, "_exps", count)}
    return routed | feed_forward(width, shared, "_shexp")


def norms(width, *names):
    return {f"{name}.weight": (width,) for name in names}


def latent(layers, width, heads, dense, inner, count, used, query_rank):
    """DeepSeek's: latent attention, shared experts, and dense layers at the front."""
    keys = {
        "embedding_length": width,
        "feed_forward_length": dense,
        "attention.head_count": heads,
        "attention.head_count_kv": 1,
        "attention.key_length": 576,
        "attention.value_length": 512,
        "attention.key_length_mla": 192,
        "attention.value_length_mla": 128,
        "attention.kv_lora_rank": 512,
        "attention.q_lora_rank": query_rank,
        "rope.dimension_count": 64,
        "leading_dense_block_count": 1,
        "expert_count": count,
        "expert_used_count": used,
        "expert_shared_count": 2,
        "expert_feed_forward_length": inner,
    }
    queries = {"attn_q.weight": (width, heads * 192)}
    if query_rank:
        queries = {"attn_q_a.weight": (width, query_rank), "attn_q_b.weight": (query_rank, heads * 192)}
        queries |= norms(query_rank, "attn_q_a_norm")
    mixing = queries | norms(width, "attn_norm", "ffn_norm") | norms(512, "attn_kv_a_norm")
    mixing |= {"attn_kv_a_mqa.weight": (width, 576), "attn_output.weight": (heads * 128, width)}
    mixing |= {"attn_k_b.weight": (128, 512, heads), "attn_v_b.weight": (512, 128, heads)}
    rest = [feed_forward(width, dense)] + [experts(width, inner, count, 2 * inner)] * (layers - 1)
    return "deepseek2", keys, 102400, [mixing | each for each in rest]


def delta_rule():
    """Qwen3-Next: three recurrent layers before each one with attention."""
    width = 2048
    keys = {
        "embedding_length": width,
        "feed_forward_length": 5120,
        "attention.head_count": 16,
        "attention.head_count_kv": 2,
        "attention.key_length": 256,
        "attention.value_length": 256,
        "rope.dimension_count": 64,
        "expert_count": 512,
        "expert_used_count": 10,
        "expert_feed_forward_length": 512,
        "expert_shared_feed_forward_length": 512,
        "ssm.conv_kernel": 4,
        "ssm.inner_size": 4096,
        "ssm.state_size": 128,
        "ssm.time_step_rank": 32,
        "ssm.group_count": 16,
    }
    common = experts(width, 512, 512, 512) | norms(width, "attn_norm", "post_attention_norm", "ffn_gate_inp_shexp")
    full = attention(width, 16, 2, 256, queries=2) | norms(256, "attn_q_norm", "attn_k_norm")
    recurrent = {"attn_qkv.weight": (width, 8192), "attn_gate.weight": (width, 4096), "ssm_conv1d.weight": (4, 8192)}
    recurrent |= {"ssm_dt.bias": (32,), "ssm_a": (32,), "ssm_ba.weight": (width, 64), "ssm_out.weight": (4096, width)}
    recurrent |= norms(128, "ssm_norm")
    return "qwen3next", keys, 151936, [common | (full if layer % 4 == 3 else recurrent) for layer in range(48)]


def mamba_hybrid():
    """Granite 4: Mamba-2 layers, with attention in a few."""
    width, inner = 2048, 4096
    attends = [layer % 10 == 5 for layer in range(40)]
    keys = {
        "embedding_length": width,
        "feed_forward_length": 8192,
        "attention.head_count": 32,
        "attention.head_count_kv": [8 * each for each in attends],
        "ssm.conv_kernel": 4,
        "ssm.inner_size": inner,
        "ssm.state_size": 128,
        "ssm.time_step_rank": 64,
        "ssm.group_count": 1,
    }
    common = feed_forward(width, 8192) | norms(width, "attn_norm", "ffn_norm")
    recurrent = {"ssm_in.weight": (width, 2 * inner + 256 + 64), "ssm_conv1d.weight": (4, inner + 256)}
    recurrent |= {"ssm_dt.bias": (64,), "ssm_a": (1, 64), "ssm_d": (1, 64), "ssm_norm.weight": (inner, 1)}
    recurrent |= {"ssm_out.weight": (inner, width), "ssm_conv1d.bias": (inner + 256,)}
    layers = [common | (attention(width, 32, 8, 64) if each else recurrent) for each in attends]
    return "granitehybrid", keys, 100352, layers


def with_unused_layer():
    """GLM-4.5-Air, whose last layer only serves to draft tokens."""
    width = 4096
    keys = {
        "embedding_length": width,
        "feed_forward_length": 10944,
        "attention.head_count": 96,
        "attention.head_count_kv": 8,
        "attention.key_length": 128,
        "attention.value_length": 128,
        "rope.dimension_count": 64,
        "leading_dense_block_count": 1,
        "nextn_predict_layers": 1,
        "expert_count": 128,
        "expert_used_count": 8,
        "expert_shared_count": 1,
        "expert_feed_forward_length": 1408,
    }
    common = attention(width, 96, 8, 128) | norms(width, "attn_norm", "post_attention_norm")
    routed = common | experts(width, 1408, 128, 1408) | {"exp_probs_b.bias": (128,)}
    drafting = routed | {"nextn.eh_proj.weight": (2 * width, width)} | norms(width, "nextn.enorm", "nextn.hnorm")
    return "glm4moe", keys, 151552, [common | feed_forward(width, 10944)] + [routed] * 45 + [drafting]


def fused():
    """Phi-3, with one matrix for queries, keys and values, and one for the gate and the up projection."""
    width = 3072
    keys = {"embedding_length": width, "feed_forward_length": 8192, "attention.head_count": 32}
    keys["attention.sliding_window"] = 2047
    layer = {"attn_qkv.weight": (width, 3 * width), "attn_output.weight": (width, width)}
    layer |= {"ffn_up.weight": (width, 16384), "ffn_down.weight": (8192, width)} | norms(width, "attn_norm", "ffn_norm")
    return "phi3", keys, 32064, [layer] * 32


MODELS = {
    "deepseek-v2-lite": latent(27, 2048, 16, 10944, 1408, 64, 6, 0),
    "deepseek-v2": latent(60, 5120, 128, 12288, 1536, 160, 6, 1536),
    "qwen3-next-80b": delta_rule(),
    "granite-4-micro": mamba_hybrid(),
    "glm-4.5-air": with_unused_layer(),
    "phi-3-mini": fused(),
}


def write(name, path, layer_count=None, has_data=True):
    """With data, the file has its full length, and still takes no disk."""
    architecture, keys, vocabulary, layers = MODELS[name]
    layers = layers[:layer_count]
    out = gguf.GGUFWriter(path, architecture)
    for key, value in (keys | {"block_count": len(layers), "context_length": 131072, "vocab_size": vocabulary}).items():
        (out.add_array if isinstance(value, list) else out.add_uint32)(f"{architecture}.{key}", value)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_tokenizer_model("none")
    width = keys["embedding_length"]
    shapes = {"token_embd.weight": (width, vocabulary), "output.weight": (width, vocabulary)}
    shapes |= norms(width, "output_norm")
    for number, layer in enumerate(layers):
        shapes |= {f"blk.{number}.{tensor}": shape for tensor, shape in layer.items()}
    length = 0
    for tensor, shape in shapes.items():
        is_exact = len(shape) == 1 or shape[0] % 32 or "norm" in tensor or "gate_inp" in tensor
        kind = Type.F32 if is_exact else Type.Q8_0 if shape[0] % 256 else Type.Q4_K
        elements, size = gguf.GGML_QUANT_SIZES[kind]
        size *= int(np.prod(shape)) // elements
        out.add_tensor_info(tensor, shape[::-1], np.dtype(np.float32), size, raw_dtype=kind)
        length += size + -size % 32
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_ti_data_to_file()
    out.close()
    if has_data:
        os.truncate(path, os.path.getsize(path) + 32 + length)
