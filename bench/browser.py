"""Headless Chromium, for pages in local files. The tests use it too."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

HANG_SECONDS = 300  # only there to end a hang
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-dev-shm-usage"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--window-size=1280,900",
)
# An event that a click or a key has caused may still be on its way, so the page must be idle for two frames.
UNTIL_IDLE = """
const done = arguments[0];
let frames = 0;
(function check() {
  frames = document.getElementById("view").getAttribute("aria-busy") === "false" ? frames + 1 : 0;
  if (frames > 2) done(performance.now());
  else requestAnimationFrame(check);
})();
"""


@contextmanager
def chromium() -> Iterator[webdriver.Chrome]:
    """With a new profile. Both programs come from PATH, so that Selenium downloads nothing."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        raise RuntimeError("chromium and chromedriver are needed: see TEST_PACKAGES in the Makefile")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):  # as root it will not start otherwise
        options.add_argument(flag)
    with webdriver.Chrome(options, Service(driver)) as session:
        session.set_script_timeout(HANG_SECONDS)
        yield session


def wait_until_drawn(session: webdriver.Chrome) -> float:
    """The seconds since the page began to load, once a report's view is complete and painted."""
    return float(session.execute_async_script(UNTIL_IDLE)) / 1000


def complaints(session: webdriver.Chrome) -> list[str]:
    """The errors and warnings in the console since the last call. A refused request is among them."""
    entries = session.get_log("browser")  # type: ignore[no-untyped-call]
    return [each["message"] for each in entries if each["level"] in ("SEVERE", "WARNING")]
