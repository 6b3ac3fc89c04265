"""Caps the memory held by large request bodies. A signature covers the body, so it is read before authentication."""

from appliance.api.budgets import Budget
from appliance.protocol.errors import Problem

UPLOADS_BUSY = Problem(503, "uploads_busy", "Too many large bodies are arriving at once. Wait for Retry-After.")

MAX_TOTAL_BYTES = 96 << 20
MAX_BYTES_PER_ADDRESS = 32 << 20


class Uploads(Budget):
    def __init__(self) -> None:
        super().__init__(UPLOADS_BUSY, per_caller=MAX_BYTES_PER_ADDRESS, total=MAX_TOTAL_BYTES)
