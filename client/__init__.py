"""The programs that members run, and their access to files, the chain and each other."""

import os

# onnxruntime and the hub's client report their use to their makers, unless told before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
