"""Whether two engines computed the same thing."""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx

from engines import Array

TOLERANCE = 1e-4  # of the largest expected value
ROUNDED_THE_OTHER_WAY = 1e-4  # the share of a rounding operator's results that may be off by one


def rounded_outputs(graph: onnx.GraphProto) -> set[int]:
    rounded = {name for node in graph.node if node.op_type in ("Ceil", "Floor", "Round") for name in node.output}
    return {index for index, output in enumerate(graph.output) if output.name in rounded}


def difference(actual: Array, expected: Array, is_rounded: bool, tolerance: float) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)} instead of {expected.dtype}{list(expected.shape)}"
    if np.array_equal(actual, expected, equal_nan=True):
        return None
    if expected.dtype.kind != "f":
        return f"{np.count_nonzero(actual != expected)} of {expected.size} integers differ"
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return "the infinities or NaNs differ"
    errors = np.abs(actual[finite].astype(np.float64) - expected[finite])
    if is_rounded:
        wrong = np.count_nonzero(errors)
        agrees = errors.max() <= 1 and wrong <= ROUNDED_THE_OTHER_WAY * expected.size
        return None if agrees else f"{wrong} of {expected.size} rounded values differ, by up to {errors.max():g}"
    largest = float(np.abs(expected[finite]).max())
    return None if errors.max() <= tolerance * largest else f"off by {errors.max():.3g} in values up to {largest:.3g}"


def disagreement(
    actual: Sequence[Array], expected: Sequence[Array], rounded: set[int], tolerance: float = TOLERANCE
) -> str | None:
    """None if all the outputs agree."""
    if len(actual) != len(expected):
        return f"{len(actual)} outputs instead of {len(expected)}"
    for index, pair in enumerate(zip(actual, expected, strict=True)):
        if found := difference(*pair, index in rounded, tolerance):
            return f"output {index}: {found}"
    return None


def disagreement_of_calls(
    actual: Iterable[Sequence[Array]], expected: Iterable[Sequence[Array]], tolerance: float
) -> str | None:
    for index, pair in enumerate(zip(actual, expected, strict=True)):
        if found := disagreement(*pair, set(), tolerance):
            return f"call {index}, {found}"
    return None
