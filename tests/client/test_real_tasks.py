"""Real federations of the tasks whose proofs differ most from those of classes."""

import pytest

from scripts.check_tasks import check
from tests.client.seeded import injected


@pytest.mark.parametrize(("task", "metric"), [("number", "r2"), ("survival", "c_index")])
def test_an_exchange_beats_training_alone_and_audits_clean(tmp_path, task, metric):
    with injected():
        found = check(task, "exchange", tmp_path)
    assert (found["metric"], found["findings"]) == (metric, [])
    assert found["federation"] > found["alone"] > 0.6
    assert found["verified_scores"] == pytest.approx([found["federation"]] * 3, abs=0.1)
