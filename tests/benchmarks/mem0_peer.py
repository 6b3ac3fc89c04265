"""Mem0 as `pip install mem0ai` gives it, for recall.py: the same model, no language model and no telemetry."""

import os
from contextlib import contextmanager
from datetime import datetime
from itertools import count

from tests.memory.search.meaning import embedding_service


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


@contextmanager
def mem0_store(folder, model_folder):
    """Yields a function like recall.remembered."""
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}  # It reads both as it loads.
    from mem0 import Memory

    names = map("conversation{}".format, count())

    def store(items):
        user = next(names)
        vectors = {"path": str(folder / user), "embedding_model_dims": 384}
        config = {"embedder": model, "llm": model, "vector_store": {"provider": "qdrant", "config": vectors}}
        memory = Memory.from_config(config | {"history_db_path": ":memory:"})
        for number, item in enumerate(items):
            text = ": ".join(filter(None, [item["speaker"], item["text"]]))
            memory.add(text, user_id=user, infer=False, metadata={"number": number, "at": seconds(item["at"])})

        def search(asked, limit):
            filters = {"user_id": user} | ({"at": {"lte": seconds(asked["until"])}} if "until" in asked else {})
            hits = memory.search(asked["text"], top_k=limit, filters=filters)["results"]
            return [hit["metadata"]["number"] for hit in hits]

        return search

    with embedding_service(model_folder) as service:
        model = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": f"{service.url}/v1"}}
        yield store
