"""Make report.png, the README's picture, from a real home's download.

Usage: python docs/images/screenshot.py. It needs the `dev` extra, `chromium` on the PATH, and
WATTSPLIT_DATA. The README credits the data. No model may train on this home.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH, SCALE = 984, 1
METER = "exports/xlsx/zonneplan.xlsx"
TARIFF = Path(__file__).parents[2] / "examples" / "tariffs" / "flat.toml"


def photograph(report):
    """Return the top of the page and, beside it, as much again from the timeline on."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 600}, device_scale_factor=SCALE)
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-drawn]")
        timeline, days = (page.locator(name).bounding_box() for name in ("#timeline", "#days"))
        whole = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    top, bottom = round(SCALE * (timeline["y"] - 14)), SCALE * (days["y"] + days["height"] + 14)
    picture = Image.new("RGB", (2 * whole.width, round(bottom) - top))
    picture.paste(whole, (0, 0))
    picture.paste(whole, (whole.width, -top))
    return picture


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        report = Path(place) / "report.html"
        meter = Path(os.environ["WATTSPLIT_DATA"]) / METER
        options = ["--tz", "Europe/Amsterdam", "--tariff", TARIFF, "--report", report]
        subprocess.run([sys.executable, "-m", "wattsplit", "split", meter, *options], check=True)
        picture = photograph(report).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    picture.save(Path(__file__).with_name("report.png"), optimize=True)
