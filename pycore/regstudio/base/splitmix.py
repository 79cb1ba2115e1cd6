"""Random numbers and permutations that are reproducible across platforms and NumPy versions.

NumPy's Generator does not guarantee that, so this module uses the counter-based SplitMix64
generator (Steele, Lea and Flood, 2014).
"""

import numpy as np

from regstudio.base.arrays import Array

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def mix_bits(state: Array) -> Array:
    """Apply the SplitMix64 output function to each uint64 in `state`."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def _draw_integers(size: int, seed: int, stream: int) -> Array:
    """Return `size` distinct uint64 values. Without ties, every sort gives the same order."""
    start = mix_bits(mix_bits(np.array([int(seed) % 2**64], dtype=np.uint64)) + np.uint64(stream))
    return mix_bits(start + _GOLDEN_GAMMA * np.arange(1, size + 1, dtype=np.uint64))


def draw_uniform(size: int, seed: int, stream: int = 0) -> Array:
    """Return `size` uniform values in [0, 1). The streams of one `seed` are independent."""
    return (_draw_integers(size, seed, stream) >> np.uint64(11)) / 2.0**53


def draw_permutation(size: int, seed: int, stream: int = 0) -> Array:
    return np.argsort(_draw_integers(size, seed, stream))


def sample_indices(size: int, max_count: int, seed: int = 0) -> Array:
    """Return a sorted random sample of at most `max_count` indices from `range(size)`."""
    if size <= max_count:
        return np.arange(size)
    return np.sort(np.argpartition(_draw_integers(size, seed, 0), max_count)[:max_count])
