"""Simulates large machines from the measured times of work items. Shared caches and memory bandwidth are left out."""

import heapq
from collections.abc import Iterator

from item_times import Step, Task, chosen_models, parser_for, time_items
from networks import NETWORKS

# The executor gives a thread no less than this.
LEAST_SHARE_SECONDS = 1.5e-6


def region_seconds(items: list[float], cores: int, barrier: float) -> float:
    """Threads steal from each other, so each item goes to the one that is free first."""
    threads = min(cores, len(items), int(sum(items) / LEAST_SHARE_SECONDS))
    if threads < 2:
        return sum(items)
    ends = [0.0] * threads
    for seconds in items:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends) + barrier


def regions(steps: list[Step]) -> Iterator[list[tuple[int, Task]]]:
    """The tasks that run between two barriers, each with its step's index."""
    region: list[tuple[int, Task]] = []
    for index, step in enumerate(steps):
        for task in step.tasks:
            if region and not task.joins_previous:
                yield region
                region = []
            region.append((index, task))
    yield region


def simulate(steps: list[Step], cores: int, barrier: float) -> list[float]:
    """The time of each step. Those that share a region share its time by their work."""
    times = [0.0] * len(steps)
    for region in regions(steps):
        items = [float(seconds) for _, task in region for seconds in task.seconds]
        if work := sum(items):
            seconds = region_seconds(items, cores, barrier)
            for index, task in region:
                times[index] += seconds * float(task.seconds.sum()) / work
    return times


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--cores", type=int, action="append", metavar="N", help="repeatable; default: 16 and 64")
    parser.add_argument("--barrier-us", type=float, default=1, metavar="T", help="after each region; default: 1")
    options = parser.parse_args()
    machines = options.cores or [16, 64]
    print("A simulation. Efficiency is one core's time divided by the cores and by their time.")
    for path in chosen_models(options, list(NETWORKS)):
        alone, *cuts = time_items(path, [1, *machines], options)
        total = sum(step.seconds for step in alone)
        print(f"{path.stem}: {1e3 * total:.2f} ms on one core")
        for cores, steps in zip(machines, cuts, strict=True):
            times = simulate(steps, cores, 1e-6 * options.barrier_us)
            work = sum(step.seconds for step in steps)
            print(
                f"  {cores} cores: {1e3 * sum(times):.3f} ms, efficiency {total / cores / sum(times):.0%}, "
                f"with {work / total:.2f}x the work",
                flush=True,
            )
            losses = [seconds - step.seconds / cores for seconds, step in zip(times, alone, strict=True)]
            for index in sorted(range(len(steps)), key=lambda index: -losses[index])[: options.worst]:
                step = steps[index]
                items = "+".join(str(len(task.seconds)) for task in step.tasks)
                print(
                    f"    loses {1e6 * losses[index]:5.1f} of {1e6 * times[index]:5.1f} us in {items} items"
                    f" with {step.seconds / max(alone[index].seconds, 1e-9):.2f}x the work  {step.kernel}  {step.name}"
                )


if __name__ == "__main__":
    main()
