"""Writes fixtures/blocks.txt: random blocks of each GGUF type, and what the gguf package dequantises them to."""

import base64
from pathlib import Path

import gguf
import numpy as np

TYPES = [
    "F32",
    "F16",
    "BF16",
    "Q8_0",
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q4_K",
    "Q5_K",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
    "MXFP4",
]
VALUES = 768


def record(name: str, random: np.random.Generator) -> str:
    kind = gguf.GGMLQuantizationType[name]
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (4 * VALUES // block_values, block_bytes), dtype=np.uint8)
    with np.errstate(all="ignore"):
        values = gguf.dequantize(blocks, kind)
    finite = np.flatnonzero(np.isfinite(values).all(axis=1))[: VALUES // block_values]
    stored, floats = blocks[finite].tobytes(), values[finite].astype("<f4").tobytes()
    return f"{name} {base64.b64encode(stored).decode()} {base64.b64encode(floats).decode()}\n"


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    output = Path(__file__).parents[2] / "fixtures" / "blocks.txt"
    output.write_text("".join(record(name, generator) for name in TYPES), encoding="ascii")
