"""A sentence-transformer in a folder, run by onnxruntime in this process."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from appliance.embeddings.download import sha256_of
from appliance.embeddings.model import ModelError, prefixed, quantised, tag_of

WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx")
MAX_TOKENS = 256

# How the vectors of a text's tokens become one, by the names that sentence-transformers gives the methods.
POOLING_FILE = "1_Pooling/config.json"
POOLINGS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}


class OnnxModel:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        tokenizer = folder / "tokenizer.json"
        weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
        if not (tokenizer.is_file() and weights):
            raise ModelError(f"The model folder {folder} needs tokenizer.json, and {' or '.join(WEIGHTS)}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The caller's thread does the work, at the caller's priority.
        options.enable_cpu_mem_arena = False  # An arena never gives back its peak.
        options.log_severity_level = 4  # Errors are raised, and reported from here.
        reading = tokenizer
        try:
            self._tokenizer = Tokenizer.from_file(tokenizer).compile()
            reading = weights
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Neither library's errors have a narrower base.
            raise ModelError(f"{reading} cannot be loaded: {error}") from None
        self._inputs = {wanted.name for wanted in self._session.get_inputs()}
        pooling = _pooling_of(folder / POOLING_FILE)
        self._pool = POOLINGS[pooling]
        self.tag = tag_of(sha256_of(tokenizer), sha256_of(weights), *[pooling] * (pooling != "mean"))

    def embed(self, texts: list[str], prefix: str = "") -> list[bytes]:
        # One at a time: a quantised model scales a batch as a whole, so each text would change the others' vectors.
        return [self._embed(prefixed(prefix, text)) for text in texts]

    def _embed(self, text: str) -> bytes:
        try:
            ids = np.array([self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS)).ids])
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            output = self._session.run(None, {name: inputs[name] for name in inputs.keys() & self._inputs})[0]
        except Exception as error:
            raise ModelError(f"The model in {self._folder} does not run: {error}") from None
        if (shape := np.shape(output))[:-1] != ids.shape:
            raise ModelError(f"The model in {self._folder} gave the wrong shape: {shape}, not a vector for each token.")
        return quantised(self._pool(output[0]))


def _pooling_of(path: Path) -> str:
    """The file names its method in `pooling_mode`, or has a flag for each, such as `pooling_mode_cls_token`."""
    try:
        config = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
    except FileNotFoundError:
        return "mean"
    except ValueError as error:
        raise ModelError(f"{path} cannot be loaded: {error}.") from None
    flagged = [name.split("_")[2] for name, is_on in config.items() if name.startswith("pooling_mode_") and is_on]
    if (pooling := str(config.get("pooling_mode") or " and ".join(flagged))) not in POOLINGS:
        raise ModelError(f"{path} asks for the pooling {pooling!r}, which must be one of {', '.join(POOLINGS)}.")
    return pooling
