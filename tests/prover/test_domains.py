from itertools import permutations

from covey.prover import domains


def test_no_separator_is_the_start_of_another():
    table = {name: value for name, value in vars(domains).items() if name.isupper()}
    clashes = [(a, b) for a, b in permutations(table, 2) if table[b].startswith(table[a])]
    assert clashes == []
