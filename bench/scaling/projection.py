"""A model of the pipeline on a large cluster, from costs that were measured on a small one."""

import math

from scaleprep.formats.source import task_size

INPUT_BYTES = 10**12
WORKERS, THREADS = 100, 4
WORKER_BANDWIDTH, STORE_BANDWIDTH = 500e6, 12.5e9
"""Bytes a second between one worker and anything else, and out of the store in all."""
FAN_IN = 3


def passes(costs: dict) -> list[dict]:
    """For each pass, the seconds that each resource would need if it were the only limit."""
    scale, found = INPUT_BYTES / costs["input_bytes"], []
    for one in costs["passes"]:
        decoded = int(one["decoded_bytes"] * scale)
        tasks = math.ceil(decoded / task_size(decoded))
        writes = one["name"] == "Writing"
        moved = INPUT_BYTES + writes * costs["output_bytes"] * scale
        merges = 0 if writes else tasks / (FAN_IN - 1)
        # Tasks run in waves, and the last wave takes as long as a full one.
        waves = math.ceil(tasks / (WORKERS * THREADS))
        merge = one["merge_seconds"] + (FAN_IN - 1) * one["state_bytes"] / WORKER_BANDWIDTH
        limits = {
            "processors": waves * one["seconds"] * scale / tasks
            + merges * merge / (WORKERS * THREADS),
            "storage": moved / min(WORKERS * WORKER_BANDWIDTH, STORE_BANDWIDTH),
            "scheduler": (tasks + merges) * costs["task_seconds"],
        }
        tail = math.ceil(math.log(tasks, FAN_IN)) * merge
        total = max(limits.values()) + tail
        found.append(one | {"tasks": tasks, "limits": limits, "tail": tail, "total": total})
    return found
