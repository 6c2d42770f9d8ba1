"""Gives every tensor an address in the one long table that the columns make up."""

from bisect import insort
from collections.abc import Iterable

from covey.prover.constraints.relations import Tensor, bits_for


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def place(tensors: Iterable[Tensor], start: int, grain: int = 1) -> tuple[dict[Tensor, int], int]:
    """Put each tensor at the first free address from `start` that its alignment allows.

    Largest go first, so that small ones fill the gaps. Returns the addresses and where they end.
    A stack's limbs must follow each other in `tensors`.
    """
    stacks: list[list[Tensor]] = []
    for tensor in tensors:
        stacks.append([*stacks.pop(), tensor] if tensor.stacked else [tensor])
    addresses, gaps, end = dict[Tensor, int](), list[tuple[int, int]](), start
    for stack in sorted(stacks, key=_alignment, reverse=True):
        alignment, apart = max(_alignment(stack), grain), stack[0].alignment
        cells = (len(stack) - 1) * apart + stack[0].cells
        for low, high in gaps:
            if high - low >= cells and (address := round_up(low, alignment)) + cells <= high:
                gaps.remove((low, high))
                break
        else:
            low, address = end, round_up(end, alignment)
            high = end = address + cells
        starts = range(address, address + cells, apart)
        leftovers = zip(
            [low, *(at + stack[0].cells for at in starts)], [*starts, high], strict=True
        )
        for gap in leftovers:
            if gap[0] < gap[1]:
                insort(gaps, gap)
        addresses.update(zip(stack, starts, strict=True))
    return addresses, end


def _alignment(stack: list[Tensor]) -> int:
    return stack[0].alignment << bits_for(len(stack))
