"""A model behind an OpenAI-style /embeddings route, as Ollama and llama.cpp serve."""

import httpx
import msgspec

from appliance.config.settings import Settings
from appliance.embeddings.model import ModelError, quantised, tag_of
from appliance.protocol.signing import is_loopback

MAX_ANSWER_BYTES = 8 << 20
SILENCE_SECONDS = 60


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
        self._http = httpx.Client(timeout=SILENCE_SECONDS, trust_env=not is_loopback(self._url))
        self.tag = tag_of(settings.embeddings_origin or "", httpx.URL(self._url).path, self._model)

    def embed(self, texts: list[str]) -> list[bytes]:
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
            if not answer.is_success:  # Its body may quote the text, so it is not shown.
                asked = f"the model {self._model!r} at {answer.url.path}"
                raise ModelError(f"{self._called} answered {answer.status_code} when asked for {asked}.")
            body = bytearray()
            for chunk in answer.iter_bytes():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise ModelError(f"{self._called} gave the wrong shape: over {MAX_ANSWER_BYTES >> 20} MiB.")
            return body
