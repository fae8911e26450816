"""Do one job, and print its time and its answer as JSON.

Given a further, tiny input, do the job on that first, so that nothing is left to load.
"""

import json
import sys
import time
from importlib import import_module

entrant, function, data, output, *rehearsal = sys.argv[1:]
job = getattr(import_module(f"bench.entrants.with_{entrant}"), function)
for tiny in rehearsal:
    job(tiny, f"{output}/rehearsal")
started = time.perf_counter()
answer = job(data, f"{output}/result")
seconds = time.perf_counter() - started
if callable(answer):  # A model, which is scored only where the whole process is not timed.
    answer = answer(rehearsal[0]) if rehearsal else None
print(json.dumps({"seconds": seconds, "answer": answer}))
