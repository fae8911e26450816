import re
import subprocess
from functools import partial

from bench.jobs import WEKA


def _ranked(evaluator, data, output):
    command = [
        "java",
        "-Xmx8g",
        "-cp",
        str(WEKA),
        f"weka.attributeSelection.{evaluator}",
        "-i",
        data,
    ]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {
        name: float(score) for score, name in re.findall(r"^ *(\S+) +\d+ (x\d+)$", printed, re.M)
    }


info_gain = partial(_ranked, "InfoGainAttributeEval")
relieff = partial(_ranked, "ReliefFAttributeEval")
