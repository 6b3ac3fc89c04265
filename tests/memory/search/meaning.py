"""The real embedding model for tests, and a loopback service that serves it as Ollama does."""

import hashlib
import json
import os
from contextlib import contextmanager

import numpy as np
import pytest

from appliance.embeddings import download
from appliance.embeddings.onnx_model import OnnxModel
from tests.connectors.stand_in import stand_in
from tests.harness import ROOT, eventually, ok


@pytest.fixture(scope="session")
def model_folder(system_programs):
    folder = ROOT / ".venv-models" / download.NAME
    if not all((folder / name).exists() for name in download.SHA256):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no model; packaging/test-model fetches it.")
    return folder


def unembedded(muse):
    return ok(muse.get("/v1/me/memory"))["unembedded"]


def embedded(muse, seconds=30):
    eventually(lambda: not unembedded(muse), seconds)
    return muse


def invented_vectors(texts):
    """Of the built-in model's size, the same for the same text, and with no meaning."""
    return [np.frombuffer(hashlib.shake_128(text.encode()).digest(384), np.int8).tolist() for text in texts]


def embedding_service(folder):
    model = OnnxModel(folder)
    return service_of(lambda texts: [np.frombuffer(one, np.int8).tolist() for one in model.embed(texts)])


@contextmanager
def service_of(vectors_of):
    """`requests` has each body that it was sent. Set `spoil` to a function that changes a list of vectors.

    It refuses a text of more than `longest` characters as llama.cpp does, and wants `key` if that is set.
    """

    def embed(exchange):
        request = json.loads(exchange.rfile.read(int(exchange.headers["content-length"])))
        service.requests.append(request)
        if service.key and exchange.headers["authorization"] != f"Bearer {service.key}":
            return exchange.answer(401, {"error": "invalid key"})
        if max(map(len, request["input"])) > service.longest:
            return exchange.answer(500, {"error": "input is too large to process"})
        vectors = service.spoil(vectors_of(request["input"]))
        return exchange.answer(200, {"data": [{"index": at, "embedding": one} for at, one in enumerate(vectors)]})

    with stand_in() as service:
        service.requests, service.spoil, service.replies["/v1/embeddings"] = [], list, embed
        service.key, service.longest = None, 1_000_000
        yield service
