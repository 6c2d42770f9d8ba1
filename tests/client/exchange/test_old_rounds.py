from covey.client.base.state import StateFolder
from covey.client.exchange import old_rounds
from covey.client.exchange.batches import BATCHES
from covey.client.federation.own_rounds import OwnRound, note_round, own_rounds


def context_of(number):
    return number.to_bytes(32)


def test_only_the_latest_rounds_stay_and_no_older_one_is_played_again(tmp_path):
    with StateFolder(tmp_path) as state:
        state.write("swap/credit/peer", b"kept for good")
        for number in 1, 2, 3, 4, 6, 7:
            old_rounds.note_batch(state, number, BATCHES.put(state, bytes([number])))
            for name in "swap/served/{1}-peer", "swap/chosen/{1}-peer", "rounds/{0}/model":
                state.write(name.format(number, context_of(number).hex()), b"")
            old_rounds.keep_only(state, range(number - 3, number + 1), context_of)
        assert state.names("rounds") == ["4", "6", "7"]
        assert {state.read(f"batches/{name}") for name in state.names("batches")} == {
            bytes([number]) for number in (4, 6, 7)
        }
        for folder in "swap/served", "swap/chosen":
            assert [int(name[:64], 16) for name in state.names(folder)] == [4, 6, 7]
        assert state.names("swap/credit") == ["peer"]
        assert [old_rounds.is_forgotten(state, number) for number in (3, 4)] == [True, False]


def test_a_site_notes_its_latest_rounds_only(tmp_path):
    with StateFolder(tmp_path) as state:
        for number in range(1, 53):
            note_round(state, number, loss=1 / number)
        note_round(state, 52, loss=float("nan"), outcome="merged none")
        noted = own_rounds(state)
    assert (len(noted), noted[-1]) == (50, OwnRound(52, 1 / 52, "merged none"))
