"""Remakes docs/report.png from the demo's report: python -m bench.picture"""

import io
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

from scaleprep.cli import run
from tests.views import chromium

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if status := run(["demo", "--no-progress"]):
            raise SystemExit(status)
        with chromium.started(Path(folder, "browser")) as browser:
            chromium.show(browser, Path("scaleprep-demo/report.html"), 1280, 1400)
            shot = Image.open(io.BytesIO(browser.get_screenshot_as_png()))
    shot.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
