"""Drives a headless Chromium through its DevTools protocol, over a pair of pipes."""

import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        options = [
            "--headless",
            "--remote-debugging-pipe",
            "--no-sandbox",  # which cannot start as root, or in most containers
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={profile}",
        ]
        # Chromium reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *options],
            stdin=commands,
            stdout=answers,
        )
        os.close(commands)
        os.close(answers)
        self.unread = b""
        self.last_id = 0
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", targetId=target["targetId"], flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride", width=1440, height=800, deviceScaleFactor=1, mobile=False
        )

    def close(self) -> None:
        os.close(self.commands)  # which ends it
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            os.close(self.answers)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            if not select.select([self.answers], [], [], PATIENCE_SECONDS)[0]:
                raise TimeoutError("the browser does not answer")
            if not (chunk := os.read(self.answers, 1 << 20)):
                raise EOFError("the browser has ended")
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        """The events of one kind since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def is_visible(self, selector: str) -> bool:
        """Whether the left end of the first match is on the screen, and not scrolled out of its pane."""
        return self.evaluate(f"""(e => {{
            const box = e.getBoundingClientRect();
            return e.contains(document.elementFromPoint(box.left + 4, box.top + box.height / 2));
        }})(document.querySelector({json.dumps(selector)}))""")

    def click(self, selector: str, text: str = "") -> None:
        """Scrolls to the first match that has the text, and presses the mouse there."""
        x, y = self.evaluate(f"""(e => {{
            e.scrollIntoView({{block: "nearest", inline: "start"}});
            const box = e.getBoundingClientRect();
            return [box.left + 4, box.top + box.height / 2];
        }})([...document.querySelectorAll({json.dumps(selector)})]
            .find(e => e.textContent.includes({json.dumps(text)})))""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
