"""The demo's live line: a spinner on a terminal, and plain lines anywhere else."""

import time
from typing import Self

from rich.console import Console, RenderableType
from rich.text import Text


class Activity:
    def __init__(self, console: Console) -> None:
        self._console, self._status = console, console.status("")
        self._start, self._step, self._detail = time.monotonic(), "", ""

    def __enter__(self) -> Self:
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def begin(self, step: str, detail: str = "") -> None:
        """A new step gets a line that stays; its detail is shown while it lasts."""
        if step != self._step:
            self.show(Text(f"{time.monotonic() - self._start:5.0f} s  {step}"))
        if (step, detail) != (self._step, self._detail):
            self._status.update(Text(detail))
        self._step, self._detail = step, detail

    def show(self, content: RenderableType) -> None:
        self._console.print(content, soft_wrap=isinstance(content, Text))

    def end(self, conclusion: str) -> None:
        self.begin("Done")
        self.show(Text(conclusion, style="bold"))
