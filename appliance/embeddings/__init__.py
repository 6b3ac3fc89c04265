"""Turning text into vectors, with a model in this process or a service. It knows nothing of muses' records.

numpy, onnxruntime and tokenizers take over 100 MB, so the server imports the modules that use them only when it has
a model to run.
"""

import os

# Each library reads its variable once, as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Otherwise onnxruntime reports its use to Microsoft.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Otherwise numpy starts a thread for each core.
