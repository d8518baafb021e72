"""Make report.png, the README's picture, from the demo's report.

Usage: python docs/images/screenshot.py. It needs the `dev` extra, and `chromium` on the PATH.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

SCALE = 1.5
# The answer and the timeline, one above the other.
ONLY_THESE = "section:not(#parts, #timeline), footer, #parts table ~ *, .scroll ~ *, .hint.screen"


def photograph(report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 980, "height": 600}, device_scale_factor=SCALE)
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-drawn]")
        page.locator("[data-days='1']").click()
        page.get_by_text("Mean power over").wait_for()
        page.mouse.move(0, 0)
        page.add_style_tag(
            content=f"{ONLY_THESE} {{ display: none }} main {{ padding-bottom: 24px }}"
        )
        return Image.open(io.BytesIO(page.screenshot(full_page=True)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        report = Path(place) / "report.html"
        subprocess.run([sys.executable, "-m", "wattsplit", "demo", "--report", report], check=True)
        picture = photograph(report).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    picture.save(Path(__file__).with_name("report.png"), optimize=True)
