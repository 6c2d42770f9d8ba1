"""Makes one call of ezkl, in ezkl's own environment, and prints how long the call took."""

import asyncio
import importlib
import inspect
import json
import os
import sys
import time


async def call(name: str, arguments: dict[str, object]) -> None:
    ezkl = importlib.import_module("ezkl")
    if isinstance(settings := arguments.get("py_run_args"), dict):
        arguments["py_run_args"] = ezkl.PyRunArgs()
        for key, value in settings.items():
            setattr(arguments["py_run_args"], key, value)
    start = time.perf_counter()
    outcome = getattr(ezkl, name)(**arguments)
    if (await outcome if inspect.isawaitable(outcome) else outcome) is False:
        sys.exit(f"{name} failed")
    print(time.perf_counter() - start, flush=True)
    os._exit(0)  # ezkl can crash in the interpreter's own shutdown


if __name__ == "__main__":
    asyncio.run(call(sys.argv[1], json.loads(sys.argv[2])))
