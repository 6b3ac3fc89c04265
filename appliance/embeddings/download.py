"""Fetching the model that `embeddings = local` means. The hashes here are all that is trusted."""

import hashlib
import os
from pathlib import Path

import httpx

from appliance import files
from appliance.embeddings.model import ModelError
from appliance.protocol.signing import is_loopback

NAME = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
SHA256 = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
HUB = "https://huggingface.co"
MAX_FILE_BYTES = 32 << 20
SILENCE_SECONDS = 60


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(models: Path) -> Path:
    """The model's folder within `models`. Any file that is missing or damaged is downloaded first."""
    folder = models / NAME
    hub = (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")
    for name, sha256 in SHA256.items():
        path, url = folder / name, f"{hub}/{NAME}/resolve/{REVISION}/{name}"
        try:
            if not (path.exists() and sha256_of(path) == sha256):
                _download(url, path, sha256)
        except httpx.HTTPStatusError as error:
            raise ModelError(f"The download of {url} was answered with {error.response.status_code}.") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise ModelError(f"The download of {url} failed: {error}.") from None
    return folder


def _download(url: str, path: Path, sha256: str) -> None:
    files.make_folder(path.parent)
    for interrupted in path.parent.glob(f"{files.PARTIAL_PREFIX}*"):
        interrupted.unlink()
    digest, use_proxy = hashlib.sha256(), not is_loopback(url)
    with (
        httpx.stream("GET", url, follow_redirects=True, timeout=SILENCE_SECONDS, trust_env=use_proxy) as answer,
        files.writing(path, replace=True) as file,
    ):
        for chunk in answer.raise_for_status().iter_bytes():
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > MAX_FILE_BYTES:
                break
        if digest.hexdigest() != sha256:
            raise ModelError(f"The download of {url} does not have the expected SHA-256, so it was discarded.")
