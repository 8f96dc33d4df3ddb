"""Draws the manual's screenshots, by following the tutorial on drawn flowers.

Needs the test extra and Chromium.
"""

import io
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from drawn_flowers import draw_flower
from review_pages import chromium, press, save

DOCS = Path(__file__).resolve().parents[1] / "docs"
CLASSES = "aster", "daisy", "flax", "poppy"
MISFILED = {"daisy": "poppy", "flax": "aster", "poppy": "flax"}
STRANGERS = {"sunflower": 14, "lily": 9, "clover": 1}


def draw_folders():
    rng, numbers = np.random.default_rng(0), count(1)

    def add(folder, image):
        Path(folder).mkdir(parents=True, exist_ok=True)
        image.save(Path(folder, f"IMG_{next(numbers):04}.jpg"), quality=90)

    for name in CLASSES:
        for _ in range(20):
            add(f"photos/{name}", image := draw_flower(name, rng))
        if name in ("aster", "poppy"):
            add(f"photos/{name}", image.reduce(2))
    for folder, name in MISFILED.items():
        add(f"photos/{folder}", draw_flower(name, rng))
    batch = dict.fromkeys(CLASSES, 12) | STRANGERS
    for name in rng.permutation(np.repeat(list(batch), list(batch.values()))):
        add("new", draw_flower(name, rng))


def run(command):
    # The page names this folder in its command, as the tutorial does.
    environment = os.environ | {"XDG_DOWNLOAD_DIR": str(Path("Downloads").absolute())}
    subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True, env=environment)


def capture(target, name):
    """Save a screenshot with 256 colours, which takes a third of the space."""
    image = Image.open(io.BytesIO(target.screenshot())).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=8).save(DOCS / name, optimize=True)


def show(page, folder):
    page.goto(Path(folder, "review.html").absolute().as_uri())
    page.wait_for_load_state("networkidle")


def follow_tutorial(page):
    run("dpm audit photos -o audit")
    show(page, "audit")
    capture(page, "tutorial-audit.png")
    press(page, "a b")  # Select the doubtful labels, and take the better ones.
    page.click("text=Keep one of each")
    save(page, Path("Downloads").absolute())
    run(page.text_content("#command"))

    run("dpm triage model.dpm new -o review")
    show(page, "review")
    capture(page, "tutorial-review.png")
    press(page, "g")
    page.keyboard.type("sunflower\n")
    save(page, Path("Downloads").absolute())
    capture(page.locator("#saving"), "tutorial-save.png")

    press(page, "Escape")
    page.click("#toggle-map")
    page.click("#contents >> text=Group 1")
    press(page, "Shift+ArrowRight Shift+ArrowRight")
    page.mouse.move(0, 0)
    page.wait_for_timeout(500)
    capture(page, "review.png")


with (
    tempfile.TemporaryDirectory(prefix="flowers-") as home,
    chdir(home),
    chromium() as browser,
):
    draw_folders()
    follow_tutorial(browser.new_page(viewport={"width": 1200, "height": 740}))
