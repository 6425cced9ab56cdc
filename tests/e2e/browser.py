"""Headless browsers for the tests of pages. Import the fixture `chromium` or `firefox`."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

from harness import TIMEOUT, need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1200,800"]

# Marionette turns off updates, telemetry and the like by itself, but only once it has started.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def start_chromium(profile_folder, *flags):
    need("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [*FLAGS, *flags, f"--user-data-dir={profile_folder}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    driver = webdriver.Chrome(service=service, options=options)
    driver.set_script_timeout(TIMEOUT)
    return driver


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    driver = start_chromium(tmp_path_factory.mktemp("chromium"))
    yield driver
    driver.quit()


class Marionette:
    """Hands Selenium's commands to Firefox in its own protocol, since Debian has no geckodriver."""

    COMMANDS = {
        "newSession": "NewSession", "get": "Navigate", "getCurrentUrl": "GetCurrentURL",
        "goBack": "Back", "goForward": "Forward", "refresh": "Refresh", "getTitle": "GetTitle",
        "w3cExecuteScript": "ExecuteScript", "w3cExecuteScriptAsync": "ExecuteAsyncScript",
        "findElement": "FindElement", "findElements": "FindElements",
        "clickElement": "ElementClick", "sendKeysToElement": "ElementSendKeys",
        "getElementProperty": "GetElementProperty", "getElementRect": "GetElementRect",
        "actions": "PerformActions", "setTimeouts": "SetTimeouts", "screenshot": "TakeScreenshot",
        "switchToFrame": "SwitchToFrame",
    }

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT)
        self.stream = self.socket.makefile("rb")
        self.receive()

    def receive(self):
        size = b""
        while not size.endswith(b":"):
            size += self.stream.read(1) or pytest.fail("Firefox hung up")
        return json.loads(self.stream.read(int(size[:-1])))

    def execute(self, command, parameters):
        parameters = {} if command == "newSession" else parameters
        parameters.pop("sessionId", None)
        message = json.dumps([0, 0, f"WebDriver:{self.COMMANDS[command]}", parameters]).encode()
        self.socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self.receive()
        assert not error, error
        return result if isinstance(result, dict) and "value" in result else {"value": result}

    def close(self):
        self.stream.close()
        self.socket.close()


@contextmanager
def start_firefox(folder):
    need("firefox-esr")
    webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
    (folder / "user.js").write_text("".join(
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
        for name, value in PREFERENCES.items()))
    port = folder / "MarionetteActivePort"
    with subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder],
            env={**os.environ, "HOME": str(folder), "MOZ_HEADLESS_WIDTH": "1300",
                 "MOZ_HEADLESS_HEIGHT": "900", "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + TIMEOUT
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            with closing(Marionette(int(port.read_text()))) as marionette:
                driver = webdriver.Remote(marionette, options=webdriver.FirefoxOptions())
                driver.set_script_timeout(TIMEOUT)
                yield driver
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with start_firefox(tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


def wait_for(driver, condition):
    """Wait until a JavaScript expression is true in the page."""
    driver.execute_async_script(
        f"const look = () => ({condition}) ? arguments[0]() : setTimeout(look, 10); look();")
