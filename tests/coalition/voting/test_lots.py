from covey.coalition.voting.lots import Lots, Mark


def test_lots_cover_every_example_once():
    lots = Lots(1030, 250)
    rows = [row for lot in range(len(lots.marks)) for row in range(1030)[lots.rows(lot)]]
    assert (len(lots.marks), rows) == (4, list(range(1030)))


def test_refused_lots_wait_for_the_model_to_change():
    lots = Lots(200, 100)
    lots.record([0], accepted=False)
    lots.record([0, 1], accepted=False)
    lots.record([], accepted=False)
    assert lots.next_unused() is None
    lots.record([], accepted=True)
    assert lots.marks == [Mark.UNUSED] * 2


def test_only_the_lots_inside_the_accepted_model_are_accepted():
    lots = Lots(400, 100)
    lots.record([0], accepted=False)
    lots.record([1], accepted=False)
    lots.record([1, 2], accepted=True)
    assert lots.marks == [Mark.UNUSED, Mark.ACCEPTED, Mark.ACCEPTED, Mark.UNUSED]
    assert lots.accepted_examples() == 200
