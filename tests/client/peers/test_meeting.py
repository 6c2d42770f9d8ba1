import asyncio
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
from aiohttp import WSMsgType, web
from eth_account import Account

from covey.client.base.retry import retrying
from covey.client.base.state import StateFolder
from covey.client.peers import client, meeting_link, meeting_point, meeting_wire
from covey.client.peers.client import giving_up_once_gone, request
from covey.client.peers.endpoint import AT_THE_MEETING_POINT
from covey.client.peers.errors import PeerError, PeerRefused, PeerUnavailable, PeerUnreachable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.meeting_authority import MeetingAuthority
from covey.client.peers.meeting_link import MeetingLink, NotAdmitted
from covey.client.peers.meeting_place import MeetingPlace, cause_of
from covey.client.peers.meeting_point import MeetingLimits, MeetingPoint, serving_meetings
from covey.client.peers.meeting_wire import Greeting
from covey.client.peers.server import PeerServer

CONTRACT, OTHER_CONTRACT = "0x" + "ab" * 20, "0x" + "cd" * 20
ORGANIZER, ALICE, BOB, CAROL, STRANGER = (Account.from_key(bytes([n]) * 32) for n in range(1, 6))
AUTHORITY = MeetingAuthority(ORGANIZER, CONTRACT)
SECRET = b"the weights of a private model " * 100
LARGE = 1 << 23


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Meeting:
    """A meeting point under TLS. Alice, Bob and Carol are members, and open no port."""

    def __init__(self, folder, stack, limits):
        self._folder, self._stack, self._limits = folder, stack, limits
        self.members = {key.address for key in (ALICE, BOB, CAROL)}
        self.moved = {}
        self.registered, self.heard, self.servers, self.port = {}, [], {}, 0
        self.running = stack.enter_context(ExitStack())
        self.start()
        self.place = MeetingPlace(f"https://127.0.0.1:{self.port}", AUTHORITY.certificate())
        self.alice, self.bob = self.join(ALICE), self.join(BOB)

    def _account_of(self, _contract, key):
        return self.moved.get(key, key if key in self.members else None)

    def start(self):
        self.point = MeetingPoint(self._account_of, self._limits)
        tls = AUTHORITY.tls_for("127.0.0.1")
        serving = serving_meetings(self.point, "127.0.0.1", self.port, tls)
        self.port = self.running.enter_context(serving)

    def visit(self, key, serve=None, contract=CONTRACT, place=None, **options):
        link = MeetingLink(place or self.place, key, contract, serve, **options)
        assert self._stack.enter_context(link).has_tried.wait(120)
        return link

    def join(self, key, host=None):
        with StateFolder(self._folder / key.address) as state:
            identity = Identity.load(state, key.address)
        server = self._stack.enter_context(PeerServer(identity, self.registered.get, host))
        server.route("echo", lambda who, body: self.heard.append((key, who)) or body, LARGE)
        endpoint = f"{host}:{server.port}" if host else AT_THE_MEETING_POINT
        self.registered[key.address] = Peer(key.address, endpoint, identity.fingerprint)
        self.servers[key.address] = server
        return replace(identity, meeting=self.visit(key, server.serve, takes_calls=True))

    def ask(self, caller, called=ALICE, body=SECRET, name="echo"):
        return request(caller, self.registered[called.address], name, body, LARGE)


@pytest.fixture
def limits():
    return MeetingLimits()


@pytest.fixture
def meeting(tmp_path, limits):
    with ExitStack() as stack:
        yield Meeting(tmp_path, stack, limits)


@pytest.fixture
def frames(monkeypatch):
    """Has the meeting point keep each frame in `seen`, and pass on what `change` makes of it."""

    class Frames:
        seen = None

        def change(self, frame):
            return frame

    async def pass_on(source, target):
        while (message := await source.receive()).type is WSMsgType.BINARY:
            tap.seen.append(message.data)
            await target.send_bytes(tap.change(message.data))

    tap = Frames()
    tap.seen = []
    monkeypatch.setattr(meeting_point, "_pass_on", pass_on)
    return tap


def test_members_without_ports_call_each_other(meeting):
    for body in (b"", os.urandom(LARGE)):
        assert meeting.ask(meeting.bob, ALICE, body) == body
    assert meeting.ask(meeting.alice, BOB) == SECRET
    assert meeting.heard == [(ALICE, BOB.address)] * 2 + [(BOB, ALICE.address)]
    with pytest.raises(PeerRefused, match="over the limit"):
        meeting.ask(meeting.bob, body=bytes(LARGE + 1))
    eventually(lambda: not meeting.point._calls)


def test_a_meeting_point_that_reads_learns_no_content(meeting, frames):
    assert meeting.ask(meeting.bob) == SECRET
    seen = b"".join(frames.seen)
    assert len(seen) > 2 * len(SECRET)
    assert [text for text in (SECRET[:12], b"echo", BOB.address.encode()) if text in seen] == []


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.9])  # handshake, request and answer
def test_a_meeting_point_that_alters_a_bit_gets_nothing_accepted(meeting, frames, share):
    meeting.ask(meeting.bob)
    eventually(lambda: not meeting.point._calls)
    target, bodies = int(share * sum(map(len, frames.seen))), []
    meeting.servers[ALICE.address].route("echo", lambda _, body: bodies.append(body) or body, LARGE)
    frames.seen.clear()

    def flip(frame):
        place = target - sum(map(len, frames.seen[:-1]))
        if not 0 <= place < len(frame):
            return frame
        return frame[:place] + bytes([frame[place] ^ 1]) + frame[place + 1 :]

    frames.change = flip
    with pytest.raises(PeerUnavailable):
        request(meeting.bob, meeting.registered[ALICE.address], "echo", SECRET, LARGE, timeout=5)
    assert bodies == ([SECRET] if share == 0.9 else [])


def test_a_meeting_point_that_replays_a_call_gets_nothing_accepted(meeting, monkeypatch):
    recorded, serve = [], meeting.servers[ALICE.address].serve

    async def record(source, target):
        is_callers = all(source is not call.picked_up.result() for call in point._calls.values())
        while (message := await source.receive()).type is WSMsgType.BINARY:
            recorded.extend([message.data] if is_callers else [])
            await target.send_bytes(message.data)

    point = meeting.point
    monkeypatch.setattr(meeting_point, "_pass_on", record)
    meeting.ask(meeting.bob)
    assert sum(map(len, recorded)) > len(SECRET)
    ours, theirs = socket.socketpair()
    with ours:
        ours.sendall(b"".join(recorded))
        serve(theirs)
    assert len(meeting.heard) == 1


def test_a_meeting_point_that_misroutes_gets_no_request(meeting, frames):
    meeting.join(CAROL)
    called = meeting.point._called
    meeting.point._called = lambda caller, _: called(caller, CAROL.address)
    with pytest.raises(PeerUnreachable, match="led to someone else"):
        meeting.ask(meeting.bob, ALICE)
    assert meeting.heard == []
    assert sum(map(len, frames.seen)) < len(SECRET)


def test_a_meeting_point_cannot_pose_as_either_end(meeting, tmp_path):
    with StateFolder(tmp_path / "forged") as state:
        as_alice, as_bob = Identity.load(state, ALICE.address), Identity.load(state, BOB.address)
    with pytest.raises(PeerRefused, match="not one that a member registered"):
        meeting.ask(replace(as_bob, meeting=meeting.bob.meeting))
    with PeerServer(as_alice, meeting.registered.get, None) as impostor:
        meeting.visit(ALICE, impostor.serve, takes_calls=True)
        with pytest.raises(PeerUnreachable, match="not the one that it registered"):
            meeting.ask(meeting.bob)
    assert (meeting.heard, impostor.has_been_called) == ([], False)


def test_a_redirect_is_not_followed(meeting):
    async def redirect(_):
        raise web.HTTPFound(meeting.place.url)

    point = MeetingPoint(None)
    point.handle = redirect
    with serving_meetings(point, "127.0.0.1", 0, None) as port:
        place = replace(meeting.place, url=f"http://127.0.0.1:{port}")
        assert "redirects" in cause_of(meeting.visit(CAROL, place=place).failure)


def test_only_members_are_served(meeting):
    stranger = meeting.visit(STRANGER)
    assert isinstance(stranger.failure, NotAdmitted)
    with pytest.raises(PeerUnreachable, match="not know this account"):
        stranger.call(ALICE.address)
    meeting.bob.meeting._token = "00" * 32
    with pytest.raises(PeerUnreachable, match="HTTP 401"):
        meeting.ask(meeting.bob)


def test_what_is_no_greeting_gets_no_token(meeting, caplog):
    async def answer_to(greeting):
        async with (
            meeting.place.session() as session,
            session.ws_connect(meeting.place.url, protocols=[meeting_wire.SUBPROTOCOL]) as visit,
        ):
            await visit.receive_bytes()
            with suppress(OSError):  # It may hang up before the end.
                await visit.send_bytes(greeting)
            return (await visit.receive()).type

    replayed = Greeting.sign(CAROL, CONTRACT, bytes(32), True).model_dump_json().encode()
    for greeting in (b"", b"\xff", b"[" * 100_000, b'{"account": 1}', bytes(1 << 20), replayed):
        assert asyncio.run(answer_to(greeting)) is not WSMsgType.BINARY
    assert len(meeting.point._visits) == 2
    assert "Traceback" not in caplog.text


def test_a_greeting_holds_for_one_account_challenge_and_federation():
    greeting = Greeting.sign(BOB, CONTRACT, bytes(32), takes_calls=True)
    assert greeting.answers(bytes(32))
    assert not greeting.answers(bytes(31) + b"\1")
    forgeries = {"account": ALICE.address}, {"contract": OTHER_CONTRACT}
    for change in (*forgeries, {"signature": "00" * 65}, {"signature": "ff" * 64 + "1b"}):
        assert not greeting.model_copy(update=change).answers(bytes(32))


def test_a_member_is_called_under_its_own_address_after_moving_to_a_new_key(meeting):
    meeting.moved = {STRANGER.address: CAROL.address, CAROL.address: None}
    assert isinstance(meeting.visit(CAROL).failure, NotAdmitted)
    meeting.visit(STRANGER, lambda call: (call.sendall(b"here"), call.close()), takes_calls=True)
    with meeting.alice.meeting.call(CAROL.address) as call:
        assert call.recv(4) == b"here"


def test_a_members_address_without_its_key_is_refused(meeting):
    class Impostor:
        address, sign_message = CAROL.address, STRANGER.sign_message

    assert isinstance(meeting.visit(Impostor).failure, NotAdmitted)


def test_federations_are_kept_apart(meeting):
    with pytest.raises(PeerUnreachable, match="it is not at the meeting point"):
        meeting.visit(BOB, contract=OTHER_CONTRACT).call(ALICE.address)


@pytest.mark.parametrize("limits", [MeetingLimits(recheck_seconds=0.05)])
def test_a_removed_member_is_sent_away(meeting):
    meeting.members.remove(ALICE.address)
    eventually(lambda: isinstance(meeting.alice.meeting.failure, NotAdmitted))
    with pytest.raises(PeerUnreachable, match="it is not at"):
        meeting.ask(meeting.bob)


@pytest.mark.parametrize("limits", [MeetingLimits(calls_per_member=1, calls=2)])
def test_calls_are_limited_for_each_member_and_in_all(meeting):
    carol = meeting.join(CAROL)
    with meeting.bob.meeting.call(ALICE.address):
        with pytest.raises(PeerUnavailable, match="is busy"):
            meeting.ask(meeting.bob)
        with carol.meeting.call(ALICE.address), pytest.raises(PeerUnavailable, match="is busy"):
            meeting.ask(meeting.alice, BOB)
    eventually(lambda: not meeting.point._calls)
    assert meeting.ask(meeting.bob) == SECRET


@pytest.mark.parametrize("limits", [MeetingLimits(calls_per_pair=1)])
def test_a_member_that_never_reads_holds_up_neither_its_caller_nor_a_call(meeting, monkeypatch):
    held = []
    meeting.visit(CAROL, held.append, takes_calls=True)
    with meeting.bob.meeting.call(CAROL.address) as call:
        with pytest.raises(PeerUnavailable, match="is busy"):
            meeting.bob.meeting.call(CAROL.address)
        assert meeting.ask(meeting.bob, ALICE) == SECRET
        monkeypatch.setattr(meeting_point, "_STALL_SECONDS", 0.1)
        call.setblocking(False)

        def is_ended_by_more_bytes():
            with suppress(OSError):
                while True:
                    call.send(bytes(1 << 18))
            return not meeting.point._calls

        eventually(is_ended_by_more_bytes)
    held[0].close()


def test_a_second_process_of_a_member_does_not_draw_its_calls_away(meeting):
    assert meeting.visit(ALICE).is_up.is_set()
    assert meeting.ask(meeting.bob) == SECRET


def test_members_come_back_after_a_restart_and_say_so(meeting, monkeypatch, caplog):
    monkeypatch.setattr(meeting_link, "_SECONDS_BEFORE_WARNING", 0)
    entered = threading.Event()
    meeting.servers[ALICE.address].route(
        "slow", lambda *_: entered.set() or threading.Event().wait(), 0
    )
    with ThreadPoolExecutor() as pool:
        under_way = pool.submit(meeting.ask, meeting.bob, body=b"", name="slow")
        assert entered.wait(120)
        meeting.running.close()
        assert isinstance(under_way.exception(), PeerUnavailable)
    eventually(lambda: "nobody can call this site" in caplog.text)
    meeting.start()
    retry = retrying(PeerError, growth=1.3, longest_pause=1, patience=120)
    assert retry(meeting.ask, meeting.bob) == SECRET


def test_an_idle_call_is_kept_alive(meeting, monkeypatch):
    beats, pong = [], web.WebSocketResponse.pong

    async def counted(socket):
        beats.append(socket)
        await pong(socket)

    def answer_after_beats(*_):
        (call,) = meeting.point._calls.values()
        eventually(lambda: len(set(map(id, beats))) >= 2 and call.picked_up.result() in beats)
        return b"done"

    monkeypatch.setattr(meeting_wire, "KEEP_ALIVE_SECONDS", 0.01)
    monkeypatch.setattr(web.WebSocketResponse, "pong", counted)
    meeting.servers[ALICE.address].route("slow", answer_after_beats, 0)
    assert meeting.ask(meeting.bob, body=b"", name="slow") == b"done"


def test_a_site_with_an_endpoint_is_called_directly_and_else_through_the_meeting_point(
    meeting, frames
):
    meeting.join(CAROL, "127.0.0.1")
    assert (meeting.ask(meeting.bob, CAROL), frames.seen) == (SECRET, [])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        walled = f"127.0.0.1:{closed.getsockname()[1]}"
        meeting.registered[CAROL.address] = replace(
            meeting.registered[CAROL.address], endpoint=walled
        )
        assert meeting.ask(meeting.bob, CAROL) == SECRET
    assert frames.seen
    assert meeting.bob.meeting.detours == {walled}


def test_a_peer_that_is_gone_is_given_up_and_a_busy_one_is_not(meeting, monkeypatch):
    monkeypatch.setattr(client, "GONE_SECONDS", 0)
    meeting.registered[CAROL.address] = Peer(CAROL.address, AT_THE_MEETING_POINT, bytes(32))
    with pytest.raises(PeerRefused, match=r"out of reach .* it is not at the meeting point"):
        giving_up_once_gone(lambda: meeting.ask(meeting.bob, CAROL))()
    with pytest.raises(PeerUnavailable, match="not being served"):
        giving_up_once_gone(lambda: meeting.ask(meeting.bob, name="later"))()


@pytest.mark.parametrize(
    ("host", "authority"),
    [
        ("127.0.0.1", None),
        ("127.0.0.1", MeetingAuthority(STRANGER, CONTRACT).certificate()),
        ("localhost", AUTHORITY.certificate()),
    ],
    ids=["no authority", "another's", "another host"],
)
def test_a_certificate_must_be_trusted_and_name_the_host(meeting, host, authority):
    place = MeetingPlace(f"https://{host}:{meeting.port}", authority)
    assert "certificate is not trusted" in cause_of(meeting.visit(CAROL, place=place).failure)


def test_a_proxy_is_used_with_its_password_which_no_message_shows(monkeypatch):
    heard, name = [], "meet.example.org"

    async def tunnel(reader, writer):
        heard.append(head := await reader.readuntil(b"\r\n\r\n"))
        if b"Basic dXNlcjpzZXNhbWU=" not in head:  # user:sesame
            writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def copy(reader, writer):
        while content := await reader.read(1 << 16):
            writer.write(content)
        writer.close()

    def visit(proxy):
        monkeypatch.setenv("https_proxy", proxy)
        place = MeetingPlace(f"https://{name}/a-secret", AUTHORITY.certificate())
        with MeetingLink(place, BOB, CONTRACT) as link:
            assert link.has_tried.wait(120)
            return link.is_up.is_set(), f"{place}: {cause_of(link.failure)}"

    async def through_a_proxy():
        async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
            at = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            users = ("user:sesame", "user:wrong")
            return [await asyncio.to_thread(visit, f"http://{user}@{at}") for user in users]

    monkeypatch.setenv("no_proxy", "elsewhere.example.org")
    point = MeetingPoint(lambda _, key: key)
    with serving_meetings(point, "127.0.0.1", 0, AUTHORITY.tls_for(name)) as port:
        (is_up, _), (is_up_too, message) = asyncio.run(through_a_proxy())
    assert (is_up, is_up_too) == (True, False)
    assert heard[0].startswith(b"CONNECT meet.example.org:443 ")
    assert "wants a user and password" in message
    assert "wrong" not in message
    assert "secret" not in message
