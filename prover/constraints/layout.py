"""Gives every tensor an address in the one long table that the columns make up."""

from collections.abc import Iterable

from covey.prover.constraints.relations import Tensor


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def place(tensors: Iterable[Tensor], start: int, grain: int = 1) -> tuple[dict[Tensor, int], int]:
    """Put each tensor at the first free address from `start` that its alignment allows.

    Largest go first, so that small ones fill the gaps. Returns the addresses and where they end.
    """
    addresses, gaps, end = {}, list[tuple[int, int]](), start
    for tensor in sorted(tensors, key=lambda tensor: -tensor.alignment):
        alignment, cells = max(tensor.alignment, grain), tensor.cells
        for low, high in gaps:
            address = round_up(low, alignment)
            if address + cells <= high:
                gaps.remove((low, high))
                break
        else:
            low, address = end, round_up(end, alignment)
            high = end = address + cells
        leftovers = (low, address), (address + cells, high)
        gaps = sorted([*gaps, *(gap for gap in leftovers if gap[0] < gap[1])])
        addresses[tensor] = address
    return addresses, end
