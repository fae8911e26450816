"""Do one job once, and print its answer and its time after imports as JSON."""

import json
import sys
import time
from importlib import import_module

entrant, function, data, output = sys.argv[1:]
job = getattr(import_module(f"bench.entrants.with_{entrant}"), function)
started = time.perf_counter()
answer = job(data, output)
print(json.dumps({"work": time.perf_counter() - started, "answer": answer}))
