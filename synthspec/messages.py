"""What a command tells its caller: notes, progress and failures on stderr, and the exit status."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from synthspec.errors import SpecError
from synthspec.progress import log
from synthspec.wording import one_line

PASSED, MISSED, BAD_INPUT, CRASHED, INTERRUPTED = 0, 1, 2, 3, 130
FAILURES = (SpecError, OSError, MemoryError)
"""The errors that are the input's or the machine's doing. Any other is a bug, and keeps its traceback."""


def explain(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. A higher `support`, a `max_itemset_size` or fewer `rows` needs less."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def say(message: str) -> None:
    print(*map(one_line, message.split("\n")), sep="\n", file=sys.stderr)


class _Say(logging.Handler):
    """Says each thing once: every job of a sweep would repeat the same notes."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Show notes and progress for a while."""
    before = log.handlers, log.level, log.propagate
    log.handlers, log.propagate = [one for one in log.handlers if isinstance(one, _Say)] or [_Say()], False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, level, log.propagate = before
        log.setLevel(level)
