"""A model behind an OpenAI-style /embeddings route, as Ollama and llama.cpp serve."""

import httpx
import msgspec
import numpy as np

from appliance.config.settings import Settings
from appliance.embeddings.model import ModelError, prefixed, quantised, tag_of
from appliance.protocol.signing import is_loopback

MAX_ANSWER_BYTES = 8 << 20
SILENCE_SECONDS = 60
MAX_TEXTS = 16  # In one request.
MIN_CUT_CHARACTERS = 64  # A text as short as this was not refused for its length.

# Services do not agree on the status for a text that is too long. llama.cpp has used both 400 and 500.
_MAY_MEAN_TOO_LONG = (400, 413, 422, 500)


class _Refused(ModelError):
    """The service may take fewer texts, or shorter ones."""


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Answer(msgspec.Struct):
    data: list[_Embedding]


class RemoteModel:
    def __init__(self, settings: Settings) -> None:
        self._model = settings.embeddings_model
        self._url = f"{settings.embeddings.removesuffix('/embeddings')}/embeddings"
        self._called = f"The embedding service at {settings.embeddings_origin}"
        self._has_key = bool(settings.embeddings_key)
        headers = {"Authorization": f"Bearer {settings.embeddings_key}"} if self._has_key else {}
        self._http = httpx.Client(headers=headers, timeout=SILENCE_SECONDS, trust_env=not is_loopback(self._url))
        self.tag = tag_of(settings.embeddings_origin or "", httpx.URL(self._url).path, self._model)

    def embed(self, texts: list[str], prefix: str = "") -> list[bytes]:
        groups = (texts[start : start + MAX_TEXTS] for start in range(0, len(texts), MAX_TEXTS))
        return [vector for group in groups for vector in self._embed_what_fits(group, prefix)]

    def _embed_what_fits(self, texts: list[str], prefix: str) -> list[bytes]:
        """A text that is too long for the service is sent in halves, and gets the mean of their vectors."""
        try:
            return self._ask([prefixed(prefix, text) for text in texts])
        except _Refused:
            if len(texts) > 1:
                return [self._embed_what_fits([text], prefix)[0] for text in texts]
            if len(text := texts[0]) <= MIN_CUT_CHARACTERS:
                raise
        halves = self._embed_what_fits([text[: len(text) // 2], text[len(text) // 2 :]], prefix)
        vectors = [np.frombuffer(half, np.int8) for half in halves]
        if len(vectors[0]) != len(vectors[1]):
            raise ModelError(f"{self._called} gave the wrong shape: vectors of different sizes.")
        return [quantised(sum(vector / np.linalg.norm(vector) for vector in vectors))]

    def _ask(self, texts: list[str]) -> list[bytes]:
        try:
            items = msgspec.json.decode(self._post(texts), type=_Answer).data
        except httpx.HTTPError as error:
            raise ModelError(f"{self._called} cannot be reached: {error}.") from None
        except msgspec.DecodeError as error:
            raise ModelError(f"{self._called} gave the wrong shape: {error}.") from None
        if len(items) != len(texts):
            raise ModelError(f"{self._called} gave the wrong shape: {len(items)} vectors for {len(texts)} texts.")
        return [quantised(item.embedding) for item in sorted(items, key=lambda item: item.index)]

    def _post(self, texts: list[str]) -> bytearray:
        """No redirect is followed, since the memory policy names where text goes."""
        with self._http.stream("POST", self._url, json={"model": self._model, "input": texts}) as answer:
            if answer.status_code in (401, 403):
                cause = "refused the key" if self._has_key else "wants a key"
                raise ModelError(f"{self._called} {cause} ({answer.status_code}). Set embeddings_key to one it takes.")
            if not answer.is_success:  # Its body may quote the text, so it is not shown.
                asked = f"the model {self._model!r} at {answer.url.path}"
                error = _Refused if answer.status_code in _MAY_MEAN_TOO_LONG else ModelError
                raise error(f"{self._called} answered {answer.status_code} when asked for {asked}.")
            body = bytearray()
            for chunk in answer.iter_bytes():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise ModelError(f"{self._called} gave the wrong shape: over {MAX_ANSWER_BYTES >> 20} MiB.")
            return body
