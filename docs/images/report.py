"""Makes report.png: the top of the demo's report. It needs Chromium, Playwright, Pillow and the Inter font.

python docs/images/report.py
"""

import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH = 1200
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


def screenshot(report: Path) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": WIDTH, "height": 1600}, device_scale_factor=2, offline=True)
        page.goto(report.as_uri())
        page.wait_for_selector("#episode h3")
        first_fix = page.locator(".fix").first.bounding_box()
        assert first_fix is not None
        return page.screenshot(
            clip={"x": 0, "y": 0, "width": WIDTH, "height": first_fix["y"] + first_fix["height"] + 11}
        )


def main() -> None:
    with TemporaryDirectory() as folder:
        # The page shows the run's path as it was typed, so that is a relative one.
        subprocess.run([sys.executable, "-m", "seatrial", "demo", "--out", "runs/demo"], cwd=folder, check=True)
        picture = Image.open(BytesIO(screenshot(Path(folder, "runs/demo/report.html"))))
    few_colours = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    few_colours.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
