"""A real llama.cpp server on loopback, with a SmolLM2 model converted for it. The benchmark uses it too."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path

import gguf
import httpx
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from guard.server.listening import listen

PROGRAM = os.environ.get("GUARD_TEST_LLAMA_SERVER") or shutil.which("llama-server")
# SmolLM2's own template has no tools. This one has, and marks turns with the same tokens.
TEMPLATE = distribution("trl").locate_file("trl/chat_templates/qwen2_5.jinja")


def write_gguf(name, path):
    """Convert a SmolLM2 model, at 8 bits."""
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, name, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_width = config["hidden_size"] // config["num_attention_heads"]
    for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        values = tensor.float().numpy()
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring rows of a head, and transformers its two halves.
            values = values.reshape(-1, 2, head_width // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(key, (".weight",)), gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_tokenizer(writer, name, config):
    tokenizer = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


@contextmanager
def llama_server(model, *, threads=1, context=512):
    """Gives the base URL and the process."""
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    options = ["--model", model, "--chat-template-file", TEMPLATE, "--host", "127.0.0.1", "--port", port]
    options += ["--threads", threads, "--ctx-size", context, "--parallel", 1, "--cache-ram", 0, "--no-warmup"]
    with subprocess.Popen([PROGRAM, "--jinja", "--log-disable", *map(str, options)]) as process:
        try:
            while not _is_up(port):
                assert process.poll() is None, "llama-server has ended"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1", process
        finally:
            process.kill()


def _is_up(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
