import random


def awkward_values(modulus):
    """Values that, plain or in Montgomery form, carry across the edges of words and limbs."""
    rng = random.Random(0)
    places = [253, *(bits for width in (29, 52, 64) for bits in range(width, 253, width))]
    edges = [2**bits + step for bits in places for step in (-1, 0)]
    edges += [0, 1, 2, modulus // 2, modulus // 2 + 1, modulus - 2**64, modulus - 2, modulus - 1]
    stored = [edge * pow(2, -256, modulus) % modulus for edge in edges]
    return [1, modulus - 1, *stored, *(rng.randrange(modulus) for _ in range(14))]
