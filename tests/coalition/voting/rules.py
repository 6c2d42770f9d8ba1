from covey.client.project.relay_settings import RelaySettings


def named_rule(test="t-test", combiner="sum", **others):
    """The rule that these keys of [relay] give."""
    return RelaySettings(test=test, combiner=combiner, **others).rule
