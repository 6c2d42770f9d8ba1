from scripts.check_weak_sites import Case, compare
from tests.client.federations import table
from tests.client.seeded import injected


@injected()
def test_a_site_with_one_class_is_served_and_ends_better_than_alone(tmp_path):
    sites = [table(200, seed=1), table(200, seed=2, rare=0)]
    case = Case(sites, table(200, seed=0), table(400, seed=3), [1], {"training": {"epochs": 10}})
    _, (together, alone) = compare(case, 3, tmp_path)
    assert alone < 0.6
    assert together > 0.85
