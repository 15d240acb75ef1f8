"""Draws the speed ratios of a benchmark's JSON as bars: chart.py FIGURES.json CHART.svg."""

import json
import sys
from html import escape
from math import ceil
from pathlib import Path
from typing import Any

PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP = 430, 120, 250, 24, 62


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def panel(left: int, title: str, speeds: dict[str, float]) -> list[str]:
    """Each group has a scale of its own, with a line where the faster peer stands."""
    scale, start = BAR_WIDTH / ceil(max(speeds.values())), left + LABEL_WIDTH
    parts = [text(start, TOP - 12, title, 'font-weight="bold"')]
    for row, (name, speed) in enumerate(speeds.items()):
        y = TOP + row * ROW_HEIGHT
        parts += [
            text(start - 8, y + 14, name, 'text-anchor="end"'),
            f'<rect x="{start}" y="{y + 2}" width="{speed * scale:.1f}" height="16" rx="2" fill="#34b58a"/>',
            text(start + speed * scale + 6, y + 14, f"{speed:.2f}\N{MULTIPLICATION SIGN}"),
        ]
    peer, bottom = start + scale, TOP + len(speeds) * ROW_HEIGHT
    parts.append(f'<path d="M{peer:.1f} {TOP - 2}V{bottom + 2}" stroke="#1f2937" stroke-dasharray="3 3"/>')
    return [*parts, text(peer, bottom + 16, "the faster peer", 'text-anchor="middle" fill="#6b7280"')]


def draw(figures: Any) -> str:
    groups: dict[str, dict[str, float]] = {}
    for model in figures["models"]:
        if model["name"] in figures["speeds"]:
            groups.setdefault(model["group"], {})[model["name"]] = figures["speeds"][model["name"]]
    width, height = PANEL_WIDTH * len(groups), TOP + ROW_HEIGHT * max(map(len, groups.values())) + 30
    title = f"Speed against the faster of ONNX Runtime and OpenVINO: {figures['cpu']}, {figures['threads']} threads"
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>', text(12, 22, title, 'font-size="14"')]
    for index, (group, speeds) in enumerate(groups.items()):
        parts += panel(index * PANEL_WIDTH, f"{group}: geometric mean {figures['geometric_means'][group]:.2f}", speeds)
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" {font}>'
    return "\n".join([head, *parts, "</svg>\n"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_text(draw(json.loads(Path(sys.argv[1]).read_text())), encoding="utf-8")
