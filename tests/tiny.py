"""Tiny random-weight copies of real architectures."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
WORDS = ["ignore", "fake", "scam", "spam", "the", "cat", "dog", "secret"]
VOCABULARY = 384

_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 48,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "max_position_embeddings": 2048,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
_GROUPED = {"num_key_value_heads": 2, "head_dim": 12}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16, "num_experts": 4}
_SHARED = {**_EXPERTS, "shared_expert_intermediate_size": 16}
_LINEAR = {
    "num_key_value_heads": 2,
    "head_dim": 32,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_GRANITE = {"num_key_value_heads": 2, "residual_multiplier": 0.3, "logits_scaling": 4.0, "embedding_multiplier": 3.0}
_GRANITE_4 = {**_GRANITE, "shared_intermediate_size": 64, "num_local_experts": 0, "mamba_n_heads": 8}
_MAMBA = {
    "layer_types": ["mamba", "attention"] * 2,
    "mamba_d_head": 12,
    "mamba_d_state": 8,
    "mamba_chunk_size": 8,
}
GRANITE_4_HYBRIDS = {"dense": _MAMBA, "experts": {**_MAMBA, "num_local_experts": 4, "num_experts_per_tok": 2}}
"""Options for `granitemoehybrid`, which without them has attention and a dense MLP in every block."""
FAMILIES = {
    "llama": _GROUPED,
    "qwen2": {"num_key_value_heads": 2},
    "qwen3": _GROUPED,
    "mistral": {**_GROUPED, "sliding_window": 16},
    "phi3": {"num_key_value_heads": 2},
    "mixtral": {**_GROUPED, "num_local_experts": 4},
    "qwen2_moe": {"num_key_value_heads": 2, **_SHARED},
    "qwen3_moe": {**_GROUPED, **_EXPERTS},
    "gemma": _GROUPED,
    "gemma2": {**_GROUPED, "final_logit_softcapping": 2.0},
    "gemma3_text": _GROUPED,
    "olmo2": {"num_key_value_heads": 2},
    "granite": _GRANITE,
    "granitemoe": {**_GRANITE, "num_local_experts": 4},
    "granitemoeshared": {**_GRANITE, "num_local_experts": 4, "shared_intermediate_size": 16},
    "granitemoehybrid": {**_GRANITE_4, "layer_types": ["attention"] * 4, "position_embedding_type": "rope"},
    "phi": {},
    "gpt2": {},
    "gpt_neox": {},
    "qwen3_next": {**_LINEAR, **_SHARED},
    "qwen3_5_text": _LINEAR,
}


def randomise(model, seed=0):
    """Gains and biases get random values too, so that zeros and ones hide nothing."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            parameter.copy_(parameter + 0.2 * noise if parameter.ndim == 1 else 0.12 * noise)
    return model.eval()


def tiny_config(family="llama", **options):
    return AutoConfig.for_model(family, **{**_SIZES, **FAMILIES.get(family, {}), **options})


def tiny_model(family="llama", seed=0, **options):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return randomise(AutoModelForCausalLM.from_config(tiny_config(family, **options)), seed)


def tiny_tokenizer(template=CHATML, special=()):
    """Bytes, plus each of `WORDS` after a space as one token."""
    pieces = ["<pad>", "<|im_start|>", "<|im_end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    merges = []
    for word in WORDS:
        for end in range(1, len(word) + 1):
            if "Ġ" + word[:end] not in pieces:
                pieces.append("Ġ" + word[:end])
                merges.append(("Ġ" + word[: end - 1], word[end - 1]))
    pieces += [*special]
    pieces += [f"~{n}" for n in range(VOCABULARY - len(pieces))]
    backend = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens([*pieces[:3], *special])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="<|im_end|>", chat_template=template
    )
