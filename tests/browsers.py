"""A page in Chromium, which may reach loopback and nothing else."""

import re
import shutil
from contextlib import contextmanager

import pytest

FLAGS = ("disable-gpu", "disable-quic", "no-first-run", "disable-sync")
FLAGS += ("disable-background-networking", "disable-component-update")


@contextmanager
def browser_page(width=1440):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in FLAGS])
        context = browser.new_context(viewport={"width": width, "height": 900})
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        context.set_default_timeout(90_000)
        yield context.new_page()
