"""LLVM code that turns eight rows in memory into one vector for each of their cells, and back."""

from collections.abc import Sequence

from llvmlite import ir

from covey.prover.bn254.limbs import LANES, Vectors


def load_rows(builder: ir.IRBuilder, addresses: Vectors) -> Vectors:
    """Each address is that of a vector of 4, 8 or 16 cells."""
    rows = [builder.load(address, align=8) for address in addresses]
    if rows[0].type.count < LANES:
        pairs = zip(rows[:4], rows[4:], strict=True)
        rows = [_shuffled(builder, low, high, range(LANES)) for low, high in pairs]
    vectors: list[ir.Value] = []
    for first in range(0, rows[0].type.count, LANES):
        vectors += _transposed(builder, [_part(builder, row, first, LANES) for row in rows])
    return vectors


def store_rows(builder: ir.IRBuilder, addresses: Vectors, cells: Vectors) -> None:
    """The reverse of `load_rows`."""
    width, rows = len(cells), _transposed(builder, cells[:LANES])
    if width > LANES:
        pairs = zip(rows, _transposed(builder, cells[LANES:]), strict=True)
        rows = [_shuffled(builder, low, high, range(width)) for low, high in pairs]
    for lane, address in enumerate(addresses):
        row = _part(builder, rows[lane % width], lane // width * width, width)
        builder.store(row, address, align=8)


def _transposed(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
    """The vectors are square matrices side by side, and each is transposed."""
    result = list(rows)
    for step in (1 << bit for bit in range(len(rows).bit_length() - 1)):
        low = [lane - step + LANES if lane & step else lane for lane in range(LANES)]
        high = [lane + step for lane in low]
        for row in range(len(rows)):
            if not row & step:
                pair = result[row], result[row + step]
                result[row] = _shuffled(builder, *pair, low)
                result[row + step] = _shuffled(builder, *pair, high)
    return result


def _part(builder: ir.IRBuilder, vector: ir.Value, first: int, count: int) -> ir.Value:
    return _shuffled(builder, vector, vector, range(first, first + count))


def _shuffled(
    builder: ir.IRBuilder, low: ir.Value, high: ir.Value, lanes: Sequence[int]
) -> ir.Value:
    return builder.shuffle_vector(low, high, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))
