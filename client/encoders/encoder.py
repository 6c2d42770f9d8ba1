"""What every encoder is: a hash, and a way to load the function that the hash stands for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from covey.prover.errors import CoveyError, one_line

Modality = Literal["images", "text"]
# Takes a batch of RGB images or of texts, and gives an array or tensor with a row for each.
BatchEncoder = Callable[[Iterable[Any]], Any]


class EncoderError(CoveyError):
    """An encoder that cannot be loaded, or that is not the federation's."""


@dataclass(frozen=True)
class Encoder:
    """An encoder that is known by its hash, and loaded only if an example is not in the cache.

    `revision` is the commit of a model on the hub. A user's function states no `modality`.
    """

    name: str
    digest: str
    load: Callable[[], AbstractContextManager[BatchEncoder]]
    modality: Modality | None = None
    revision: str | None = None


@contextmanager
def blaming(name: str, failure: str) -> Iterator[None]:
    """Report a fault in a library or a user's function as the encoder's."""
    try:
        yield
    except CoveyError:
        raise
    except ImportError as error:
        raise EncoderError(
            f"the encoder {name} needs a library that is missing; the usual ones come with "
            f"pip install 'covey[encoders]'. {str(error).strip():.200}"
        ) from error
    except Exception as error:  # The libraries share no narrower base class.
        cause = f"{type(error).__name__}: {one_line(error)}"
        raise EncoderError(f"the encoder {name} {failure}: {cause}") from error
