"""Remakes docs/report.png from the demo's report: python -m bench.picture"""

import tempfile
from contextlib import chdir
from pathlib import Path

from scaleprep.cli import run
from tests.views import chromium

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if status := run(["demo", "--no-progress"]):
            raise SystemExit(status)
        with chromium.started(Path(folder, "browser")) as browser:
            chromium.show(browser, Path("scaleprep-demo/report.html"), 1280, 1345)
            PICTURE.write_bytes(browser.get_screenshot_as_png())


if __name__ == "__main__":
    main()
