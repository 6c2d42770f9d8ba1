"""The report as a page on loopback that keeps itself up to date."""

import secrets
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime

from aiohttp import web

from covey.client.base.background import in_background
from covey.client.base.keys import key_address
from covey.client.base.state import StateReader
from covey.client.chain.rpc import LOOPBACK
from covey.client.federation.own_rounds import own_rounds
from covey.client.peers.http_host import GuardedServer, serving_http
from covey.client.report.page import Element, failure_section, page_bytes
from covey.client.report.present import own_section, present_section
from covey.client.run.observer import Observer, account_behind
from covey.client.run.protocols import readers_at
from covey.prover.errors import CoveyError

_REFRESH_SECONDS, _PATIENCE_SECONDS = 2, 10
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


class LiveReport:
    """Holds the page. Its path is random, so that other users of the machine cannot open it."""

    url: str

    def __init__(self, observer: Observer) -> None:
        self.path = f"/{secrets.token_urlsafe(16)}"
        self._observer, self._title = observer, f"Covey {observer.protocol} federation"
        self._reading: Future[list[Element]] | None = None
        self._read_at: tuple[int, str] | None = None
        self._history: list[Element] = []
        self._show(self._sections())

    def refresh(self) -> None:
        try:
            self._show(self._sections())
        except CoveyError as error:
            self._show([failure_section("Nothing new can be read", [str(error)]), *self._history])

    def keep_fresh(self) -> None:
        """Refresh the page until the process is stopped."""
        self._observer.chain.rpc.patience = _PATIENCE_SECONDS
        while True:
            time.sleep(_REFRESH_SECONDS)
            self.refresh()

    async def answer(self, request: web.BaseRequest) -> web.Response:
        if not secrets.compare_digest(request.raw_path.encode(), self.path.encode()):
            raise web.HTTPNotFound
        return web.Response(body=self._page, content_type="text/html", headers=_HEADERS)

    def _show(self, sections: list[Element]) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
        about = f"Contract {self._observer.address}, as of {now}. `covey audit` checks it."
        self._page = page_bytes(self._title, about, sections, is_live=True)

    def _sections(self) -> list[Element]:
        observer, progress = self._observer, self._observer.status()
        self._follow_history((progress.round, progress.phase))
        facts = {"Round": str(progress.round), "Phase": progress.phase, "Ends": progress.time_left}
        members = [
            [
                account,
                "" if (score := progress.scores.get(account)) is None else f"{score:.3f}",
                peer.endpoint if peer else "not joined",
            ]
            for account, peer in observer.members().items()
        ]
        return [present_section(facts, members, progress.awaited), *self._own(), *self._history]

    def _follow_history(self, phase: tuple[int, str]) -> None:
        """Read the past rounds in the background, since hundreds of them take a while."""
        if (reading := self._reading) and reading.done():
            self._reading = None
            try:
                self._history = reading.result()
            except CoveyError:
                self._read_at = None
                raise
        if self._reading is None and self._read_at != phase:
            place, project = (self._observer.chain, self._observer.address), self._observer.project
            self._reading = in_background(
                lambda: readers_at(*place).report_sections(*place, project)
            )
            self._read_at = phase

    def _own(self) -> Iterator[Element]:
        project = self._observer.project
        if project and project.key_file.exists():
            place = self._observer.chain, self._observer.address
            account = account_behind(*place, key_address(project.key_file))
            if rounds := own_rounds(StateReader(project.state_path(account))):
                yield own_section(account, [(r.number, r.loss, r.outcome) for r in rounds])


@contextmanager
def live_report(observer: Observer, port: int = 0) -> Iterator[LiveReport]:
    """Serve the page inside the block. It changes only as `refresh` or `keep_fresh` is called."""
    report = LiveReport(observer)
    with serving_http("report", lambda: GuardedServer(report.answer), LOOPBACK, port, None) as got:
        report.url = f"http://{LOOPBACK}:{got}{report.path}"
        yield report
