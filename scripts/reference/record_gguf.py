"""Makes the GGUF fixtures with llama.cpp's converter and quantisers, and records the answers for the new models.

Usage: record_gguf.py fixtures LLAMA_CPP_SOURCE LIBGGML_BASE_SO

Needs torch, transformers, sentencepiece and gguf.
"""

import ctypes
import importlib
import io
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import sentencepiece
import torch
import transformers

PROMPT_LENGTHS = (1, 37, 170)
OUTPUT_TOKENS = 8
MIN_GREEDY_MARGIN = 0.02
FAMILIES = ("qwen3.5", "qwen3.5-moe", "gemma4-moe", "gemma4-edge", "qwen3-moe", "gpt-oss", "phi3")

# By GGUF's names. The widest types are on the smallest matrices.
MIXED_TYPES = {
    "token_embd": "Q4_K",
    "output": "Q6_K",
    "blk.0.attn_q": "Q4_K",
    "blk.0.attn_k": "Q5_0",
    "blk.0.attn_v": "F32",
    "blk.0.attn_output": "Q4_0",
    "blk.0.ffn_gate": "Q5_K",
    "blk.0.ffn_up": "IQ4_XS",
    "blk.0.ffn_down": "Q6_K",
    "blk.1.attn_q": "Q8_0",
    "blk.1.attn_k": "BF16",
    "blk.1.attn_v": "F16",
    "blk.1.attn_output": "Q5_1",
    "blk.1.ffn_gate": "MXFP4",
    "blk.1.ffn_up": "Q4_1",
    "blk.1.ffn_down": "IQ4_NL",
}

TEXTS = (
    "The keeper lifts the gate.",
    " one space first, then  two,\ta tab\n\nand 1234567 buckets   ",
    "def f(x):\n        return isinstance(x, (int, float))\n",
    "naïve café 水門 🌊🚜",
    "",
)


def convert(folder: Path, target: Path, file_type: str, pre: str | None, split_tensors: int = 0) -> None:
    """The converter knows byte-level tokenizers by a hash, and so not ours: `pre` says what to call it."""
    gguf = importlib.import_module("gguf")
    architecture = json.loads((folder / "config.json").read_text())["architectures"][0]
    model_class = importlib.import_module("conversion").get_model_class(architecture)
    model_class.no_mtp = True
    converter = model_class(
        folder, gguf.LlamaFileType[file_type], target, split_max_tensors=split_tensors, model_name=target.stem
    )
    converter.get_vocab_base_pre = lambda _: pre
    if not (folder / "tokenizer.json").exists():
        converter.set_vocab = converter._set_vocab_none
    elif pre:
        converter.set_vocab = converter._set_vocab_gpt2
    converter.write()


def random_llama(**settings: Any) -> Any:
    model = transformers.AutoModelForCausalLM.from_config(transformers.LlamaConfig(**settings))
    for name, tensor in model.named_parameters():
        tensor.normal_(1.0 if name.endswith("norm.weight") else 0.0, 1.5 * tensor.shape[-1] ** -0.5)
    return model


def quantise(ggml: ctypes.CDLL, values: Any, kind: Any) -> Any:
    """Returns the bytes of each row."""
    rows, width = values.shape
    block_values, block_bytes = importlib.import_module("gguf").GGML_QUANT_SIZES[kind]
    packed = np.zeros((rows, width // block_values * block_bytes), np.uint8)
    source = np.ascontiguousarray(values)
    ggml.ggml_quantize_chunk.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]
    if ggml.ggml_quantize_chunk(kind, source.ctypes.data, packed.ctypes.data, 0, rows, width, None) != packed.size:
        raise RuntimeError(f"ggml did not fill a matrix of {kind.name}")
    return packed


def requantise(ggml: ctypes.CDLL, source: Path, target: Path) -> None:
    gguf = importlib.import_module("gguf")
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, "llama")
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key not in ("general.architecture", "general.file_type"):
            writer.add_key_value(key, field.contents(), *field.types)
    for tensor in reader.tensors:
        if tensor.data.ndim == 1:
            writer.add_tensor(tensor.name, tensor.data)
        else:
            kind = gguf.GGMLQuantizationType[MIXED_TYPES[tensor.name.removesuffix(".weight")]]
            writer.add_tensor(tensor.name, quantise(ggml, tensor.data, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def load_dequantised(model: Any, file: Path) -> None:
    gguf = importlib.import_module("gguf")
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        tensor = stored[names.get_name(name, try_suffixes=(".weight",))]
        values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        if "q_proj" in name or "k_proj" in name:
            values = values.reshape(-1, model.config.head_dim // 2, 2, values.shape[1]).transpose(1, 2)
        values = values.reshape(parameter.shape)
        if (values - parameter).norm() > 0.2 * parameter.norm():
            raise RuntimeError(f"{name} is not what was quantised")
        parameter.copy_(values)


def greedy_cases(model: Any, length: int) -> Iterator[dict[str, Any]]:
    while True:
        ids = torch.randint(model.config.vocab_size, (length,)).tolist()
        top_ids, top_logprobs = [], []
        for _ in range(OUTPUT_TOKENS):
            best = model(torch.tensor([ids])).logits[0, -1].log_softmax(-1).topk(5)
            top_ids.append(best.indices.tolist())
            top_logprobs.append([round(value, 6) for value in best.values.tolist()])
            ids.append(top_ids[-1][0])
        yield {
            "name": f"{length} tokens",
            "prompt_ids": ids[:length],
            "output_ids": ids[length:],
            "min_greedy_margin": round(min(step[0] - step[1] for step in top_logprobs), 4),
            "top_ids": top_ids,
            "top_logprobs": top_logprobs,
        }


def make_mixed(fixtures: Path, scratch: Path, ggml: ctypes.CDLL) -> None:
    model = random_llama(
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=8,
        num_key_value_heads=4,
        max_position_embeddings=2048,
        bos_token_id=0,
        eos_token_id=2,
        attn_implementation="eager",
    )
    model.save_pretrained(scratch)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(fixtures / "llama" / name, scratch)
    target = fixtures / "gguf/mixed.gguf"
    convert(scratch, scratch / "mixed.gguf", "ALL_F32", "gpt-2")
    requantise(ggml, scratch / "mixed.gguf", target)
    load_dequantised(model, target)
    tokenizer = transformers.AutoTokenizer.from_pretrained(fixtures / "llama")
    cases = [
        next(case for case in greedy_cases(model, length) if case["min_greedy_margin"] >= MIN_GREEDY_MARGIN)
        for length in PROMPT_LENGTHS
    ]
    for case in cases:
        case["output_text"] = tokenizer.decode(case["output_ids"], skip_special_tokens=True)
    versions = {"transformers": transformers.__version__, "torch": torch.__version__}
    target.with_suffix(".expected.json").write_text(json.dumps({"versions": versions, "cases": cases}) + "\n")


def make_sentencepiece(fixtures: Path, scratch: Path) -> None:
    """With the settings of Llama 2's tokenizer, and trained on Python's help texts."""
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for name in sorted(topics) for line in topics[name].splitlines()),
        model_writer=trained,
        model_type="bpe",
        vocab_size=800,
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    (scratch / "tokenizer.model").write_bytes(trained.getvalue())
    model = random_llama(vocab_size=800, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
    model.save_pretrained(scratch)
    tokenizer = transformers.LlamaTokenizer.from_pretrained(scratch, legacy=True, add_bos_token=True)
    tokenizer.chat_template = "{{ bos_token }}{% for turn in messages %}[{{ turn.content }}]{{ eos_token }}{% endfor %}"
    tokenizer.save_pretrained(scratch)
    convert(scratch, fixtures / "gguf/sentencepiece.gguf", "MOSTLY_F16", None)

    # transformers 5 saves a Metaspace step, which drops a leading space. Llama 2's own file has these in its place.
    described = json.loads((scratch / "tokenizer.json").read_text())
    mark_spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    described["normalizer"] = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, mark_spaces]}
    described["pre_tokenizer"] = None
    (fixtures / "gguf/sentencepiece.tokenizer.json").write_text(json.dumps(described, ensure_ascii=False) + "\n")
    processor = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    cases = [{"text": text, "ids": processor.encode(text)} for text in TEXTS]
    (fixtures / "gguf/sentencepiece.expected.json").write_text(json.dumps({"tokenizer_cases": cases}) + "\n")


def main() -> None:
    fixtures, source, library = map(Path, sys.argv[1:])
    # The converter needs the gguf package of its own revision, so nothing imports that before this line.
    sys.path[:0] = [str(source), str(source / "gguf-py")]
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    target = fixtures / "gguf"
    target.mkdir(exist_ok=True)
    convert(fixtures / "llama", target / "llama.gguf", "MOSTLY_BF16", "gpt-2")
    convert(fixtures / "odd/qwen3-bf16-wide-heads", target / "qwen3-bf16-wide-heads.gguf", "MOSTLY_BF16", None)
    convert(fixtures / "odd/llama-f16-sharded", target / "llama-f16.gguf", "MOSTLY_F16", None, split_tensors=12)
    convert(fixtures / "odd/qwen2-f32-yarn", target / "qwen2-f32-yarn.gguf", "ALL_F32", None)
    for family in FAMILIES:
        convert(fixtures / family, target / f"{family}.gguf", "MOSTLY_BF16", "gpt-2")
    with tempfile.TemporaryDirectory() as scratch:
        make_mixed(fixtures, Path(scratch), ctypes.CDLL(str(library)))
    with tempfile.TemporaryDirectory() as scratch:
        make_sentencepiece(fixtures, Path(scratch))


if __name__ == "__main__":
    main()
