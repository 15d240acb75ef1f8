"""Holds the planner's estimates against measured times on one thread, so that work which nobody counts shows."""

import sys

from item_times import Step, chosen_models, parser_for, time_items
from networks import HELD_OUT
from quantised import EIGHT_BIT
from workloads import STANDARD

LEAST_SHARE = 0.02
BAR = 2.5


def misses(steps: list[Step]) -> tuple[float, list[tuple[float, Step]]]:
    """The model's overall factor, and each large step's own after dividing by it, the worst first."""
    total = sum(step.seconds for step in steps)
    overall = total / sum(step.estimate for step in steps)
    large = [step for step in steps if step.seconds > LEAST_SHARE * total]
    factors = [(step.seconds / max(step.estimate, 1e-12) / overall, step) for step in large]
    return overall, sorted(factors, key=lambda pair: -max(pair[0], 1 / pair[0]))


def main() -> None:
    options = parser_for(__doc__).parse_args()
    worst = 1.0
    for path in chosen_models(options, [*STANDARD, *HELD_OUT, *EIGHT_BIT]):
        [steps] = time_items(path, [1], options)
        total = sum(step.seconds for step in steps)
        if not total:
            print(f"{path.stem}: no kernel runs")
            continue
        overall, factors = misses(steps)
        print(f"{path.stem}: {1e3 * total:.2f} ms, {overall:.2f}x its estimate", flush=True)
        for factor, step in factors[: options.worst]:
            worst = max(worst, factor, 1 / factor)
            print(f"  {factor:5.2f}x  {step.seconds / total:4.0%} of the time  {step.kernel}  {step.name}")
    print(f"The worst step with over {LEAST_SHARE:.0%} of a model's time is off by {worst:.2f}x. The bar is {BAR}x.")
    sys.exit(worst > BAR)


if __name__ == "__main__":
    main()
