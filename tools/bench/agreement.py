"""Whether two engines computed the same thing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from engines import Array

TOLERANCE = 1e-4  # of the largest expected value
ROUNDED_THE_OTHER_WAY = 1e-4  # the share of a rounding operator's results that may be off by one
QUANTISATION_NOISE = 1.25  # how the error of 8 bits varies with a few activations that round the other way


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


def relative_error(actual: Array, expected: Array) -> float:
    return (
        float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
        if actual.shape == expected.shape
        else np.inf
    )


def further_from(exact: Sequence[Array], actual: Sequence[Array], rival: Sequence[Array]) -> str | None:
    """None if a quantised model's outputs are about as near the float32 model's as a rival's are."""
    for index, (wanted, ours, theirs) in enumerate(zip(exact, actual, rival, strict=True)):
        error, allowed = relative_error(ours, wanted), relative_error(theirs, wanted)
        if not error <= QUANTISATION_NOISE * allowed:
            return f"output {index} is off by {error:.1%}, against {allowed:.1%}"
    return None


def in_any_order(outputs: Sequence[Array]) -> list[Array]:
    """For boxes, scores and labels. Detections whose scores nearly tie may change places, so they are sorted anew."""
    boxes, scores, labels = outputs
    order = np.lexsort((boxes @ np.sqrt([2, 3, 5, 7]), labels))
    return [boxes[order], scores[order], labels[order], scores]


@dataclass(frozen=True)
class Criterion:
    tolerance: float = TOLERANCE
    arrange: Callable[[Sequence[Array]], list[Array]] = list

    def disagreement(self, actual: Iterable[Sequence[Array]], expected: Iterable[Sequence[Array]]) -> str | None:
        """None if the outputs of all the calls agree."""
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if found := disagreement(self.arrange(ours), self.arrange(theirs), set(), self.tolerance):
                return f"call {index}, {found}"
        return None


@dataclass(frozen=True)
class QuantisedCriterion(Criterion):
    """One activation that rounds the other way changes all after it, so the errors are judged by their norms.

    The tolerance is for the median output. ONNX Runtime without its optimisations differs from itself by 0.8% in
    ResNet-50's median output, and by 12% in MiniLM's worst.
    """

    tolerance: float = 0.03
    worst: float = 0.25

    def disagreement(self, actual: Iterable[Sequence[Array]], expected: Iterable[Sequence[Array]]) -> str | None:
        errors = [
            relative_error(ours, theirs)
            for calls in zip(actual, expected, strict=True)
            for ours, theirs in zip(*calls, strict=True)
        ]
        median, worst = float(np.median(np.array(errors))), float(np.array(errors).max())
        agrees = median <= self.tolerance and worst <= self.worst
        return None if agrees else f"off by {median:.1%} in the median output, and by {worst:.1%} in the worst"
