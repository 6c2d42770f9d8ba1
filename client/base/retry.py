"""Trying again after a failure that may pass."""

import logging
import math

import tenacity

_FIRST_PAUSE_SECONDS = 0.05

logger = logging.getLogger(__name__)


def retrying(
    passing: type[Exception], growth: float, longest_pause: float, patience: float = math.inf
) -> tenacity.Retrying:
    """Repeats a call that raises `passing`, for `patience` seconds, and warns once it drags on."""
    slow_attempt = math.ceil(math.log(longest_pause / _FIRST_PAUSE_SECONDS, growth))

    def warn(state: tenacity.RetryCallState) -> None:
        if state.attempt_number == slow_attempt and state.outcome:
            logger.warning("Trying again: %s", state.outcome.exception())

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(passing),
        wait=tenacity.wait_exponential(_FIRST_PAUSE_SECONDS, longest_pause, growth),
        stop=tenacity.stop_after_delay(patience),
        before_sleep=warn,
        reraise=True,
    )
