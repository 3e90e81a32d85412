"""What a run says while it works. It all goes through `logging`, so that Python callers choose what they see."""

import logging
import time

log = logging.getLogger("synthspec")


def note(message: str) -> None:
    """Tell the user about a decision made for them. A note never names a rare item or a source row."""
    log.info(message)


class Progress:
    """A line every few seconds from a long task, and none from a short one."""

    def __init__(self, task: str, seconds: float = 2.0) -> None:
        self._task = task
        self._seconds = seconds
        self._last = time.monotonic()

    def update(self, state: str) -> None:
        now = time.monotonic()
        if now - self._last >= self._seconds:
            self._last = now
            log.info(f"{self._task}: {state}")
