"""Results as tables, a row at a time, since a run takes minutes."""

import statistics
from dataclasses import dataclass

from measure import Result


@dataclass
class Table:
    """The first label is held against the fastest of the others."""

    labels: list[str]
    name_width: int
    rival_name: str
    shows_memory: bool = False
    peak_gflops: float | None = None

    def print_row(self, name: str, cells: list[str], remark: str) -> None:
        width = 20 if self.shows_memory else 9
        columns = [cell.rjust(max(width, len(label))) for cell, label in zip(cells, self.labels, strict=True)]
        print(name.ljust(self.name_width), *columns, remark, sep="  ", flush=True)

    def print_head(self) -> None:
        remark = f"speed against the {self.rival_name} (middle half of the rounds)" if len(self.labels) > 1 else ""
        self.print_row("model", self.labels, remark + ("; share of the machine" if self.peak_gflops else ""))

    def cell(self, result: Result, label: str) -> str:
        if label not in result.milliseconds:
            return "same plan" if label in result.same_plan else "failed" if label in result.problems else "-"
        memory = f" {statistics.median(result.peak_megabytes[label]):5.0f} MB" if self.shows_memory else ""
        time = f"{result.median(label):.1f} ms" if self.shows_memory else f"{result.median(label):.3f}"
        return ("!" if label in result.problems else "") + time + memory

    def ratios(self, result: Result) -> list[float]:
        rival = result.fastest(self.labels[1:])
        return result.speed_ratios(self.labels[0], rival) if rival and result.fastest(self.labels[:1]) else []

    def share_of_machine(self, result: Result) -> str:
        if not (self.peak_gflops and result.bandwidth_gb_s and self.labels[0] in result.milliseconds):
            return ""
        nanoseconds = 1e6 * result.median(self.labels[0])
        share, limit = max(
            ((result.flops or 0) / nanoseconds / self.peak_gflops, "the FMA peak"),
            (result.bytes / nanoseconds / result.bandwidth_gb_s, f"{result.bandwidth_gb_s:.0f} GB/s"),
        )
        return f"{share:4.0%} of {limit}"

    def print_result(self, result: Result) -> None:
        remark = ""
        if ratios := self.ratios(result):
            ranked, quarter = sorted(ratios), len(ratios) // 4
            remark = f"{statistics.median(ratios):5.2f}x ({ranked[quarter]:.2f}-{ranked[-1 - quarter]:.2f})  "
        cells = [self.cell(result, label) for label in self.labels]
        self.print_row(result.name, cells, remark + self.share_of_machine(result))
        for label, problem in result.problems.items():
            print(f"  ! {label}: {problem}", flush=True)

    def speeds(self, results: list[Result]) -> dict[str, float]:
        return {result.name: statistics.median(ratios) for result in results if (ratios := self.ratios(result))}

    def print_means(self, results: list[Result]) -> dict[str, float]:
        """Also gives them, by group."""
        means = {}
        print()
        for group in dict.fromkeys(result.group for result in results):
            members = [result for result in results if result.group == group]
            if speeds := self.speeds(members):
                means[group] = statistics.geometric_mean(speeds.values())
                worst = min(speeds, key=speeds.__getitem__)
                print(
                    f"Geometric mean over {len(speeds)} of {len(members)} {group}: {means[group]:.2f}x the "
                    f"{self.rival_name}; the lowest is {worst} at {speeds[worst]:.2f}x"
                )
        return means
