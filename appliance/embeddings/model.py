"""What every kind of embedding model offers."""

import hashlib
from typing import TYPE_CHECKING, Protocol

from appliance.protocol.encoding import lines

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

VECTOR_FORMAT = 1  # One signed byte for each dimension. It is part of a model's tag, so a new format embeds all again.
MAX_DIMENSIONS = 8_192


class ModelError(Exception):
    """Why the model is not working, as a sentence for the operator. It never quotes a muse's text."""


class Model(Protocol):
    tag: bytes  # Vectors can be compared only if their models have the same tag.

    def embed(self, texts: list[str], prefix: str = "") -> list[bytes]:
        """A vector for each text, put after `prefix`. It blocks, may run in several threads, and raises ModelError."""


def tag_of(*identity: str) -> bytes:
    return hashlib.sha256(lines(VECTOR_FORMAT, *identity)).digest()[:8]


def prefixed(prefix: str, text: str) -> str:
    """A setting loses the space at its end, so the space is added here."""
    return f"{prefix} {text}" if prefix else text


def quantised(numbers: "ArrayLike") -> bytes:
    """A vector as it is stored. Only its direction is kept, since only cosines are used."""
    import numpy as np

    vector = np.asarray(numbers, np.float64)
    if not 2 <= len(vector) <= MAX_DIMENSIONS:
        raise ModelError(f"The model gave the wrong shape: {len(vector)} numbers, not 2 to {MAX_DIMENSIONS:,}.")
    if not 0 < (largest := np.abs(vector).max()) < np.inf:
        raise ModelError("The model gave a vector that is all zeros, or is not finite.")
    return bytes(np.rint(vector / largest * 127).astype(np.int8))
