"""A detector of the class of YOLOv8n: split blocks, a feature pyramid both ways, and boxes decoded in the graph.

It has 3.2 million weights and takes 8.7 GFLOP for 640 x 640 pixels. Importing this file imports torch.
"""

from typing import Any

import torch
from torch import nn

CLASSES, BINS = 80, 16
STRIDES = (8, 16, 32)
SIZE = 640


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> Any:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitBlock(nn.Module):  # type: ignore[misc]
    """Half of the channels pass through pairs of convolutions, and every stage's result is concatenated."""

    def __init__(self, inputs: int, outputs: int, pairs: int = 1, has_shortcuts: bool = False) -> None:
        super().__init__()
        self.half_width, self.has_shortcuts = outputs // 2, has_shortcuts
        half = self.half_width
        self.enter = unit(inputs, outputs, 1)
        self.pairs = nn.ModuleList(nn.Sequential(unit(half, half), unit(half, half)) for _ in range(pairs))
        self.leave = unit((2 + pairs) * half, outputs, 1)

    def forward(self, x: Any) -> Any:
        parts = list(self.enter(x).split(self.half_width, 1))
        for pair in self.pairs:
            parts.append(parts[-1] + pair(parts[-1]) if self.has_shortcuts else pair(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = unit(width, width // 2, 1), unit(2 * width, width, 1)

    def forward(self, x: Any) -> Any:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


def branch(inputs: int, outputs: int) -> Any:
    return nn.Sequential(unit(inputs, outputs), unit(outputs, outputs), nn.Conv2d(outputs, outputs, 1))


class Head(nn.Module):  # type: ignore[misc]
    """Each side of a box is the mean of a distribution over its distance from the cell's centre."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.boxes = nn.ModuleList(branch(width, 4 * BINS) for width in widths)
        self.classes = nn.ModuleList(branch(width, CLASSES) for width in widths)
        self.register_buffer("distances", torch.arange(BINS, dtype=torch.float32).view(1, BINS, 1, 1))
        sides = [torch.arange(SIZE // stride) + 0.5 for stride in STRIDES]
        self.register_buffer("centres", torch.cat([torch.cartesian_prod(side, side).flip(1).T for side in sides], 1))
        self.register_buffer("strides", torch.cat([torch.full(((SIZE // s) ** 2,), float(s)) for s in STRIDES]))

    def forward(self, maps: list[Any]) -> Any:
        levels = [torch.cat((self.boxes[i](x), self.classes[i](x)), 1).flatten(2) for i, x in enumerate(maps)]
        sides, classes = torch.cat(levels, 2).split((4 * BINS, CLASSES), 1)
        cells = len(self.strides)
        shares = sides.view(-1, 4, BINS, cells).transpose(2, 1).softmax(1)
        before, after = nn.functional.conv2d(shares, self.distances).view(-1, 4, cells).split(2, 1)
        low, high = self.centres - before, self.centres + after
        return torch.cat((torch.cat(((low + high) / 2, high - low), 1) * self.strides, classes.sigmoid()), 1)


def with_enlarged(coarse: Any, fine: Any) -> Any:
    return torch.cat((nn.functional.interpolate(coarse, scale_factor=2), fine), 1)


class Detector(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, pairs: int) -> list[Any]:
            return [unit(width // 2, width, stride=2), SplitBlock(width, width, pairs, has_shortcuts=True)]

        self.fine = nn.Sequential(unit(3, 16, stride=2), *stage(32, 1), *stage(64, 2))
        self.middle = nn.Sequential(*stage(128, 2))
        self.coarse = nn.Sequential(*stage(256, 1), PoolPyramid(256))
        self.up = nn.ModuleList([SplitBlock(384, 128), SplitBlock(192, 64)])
        self.shrink = nn.ModuleList([unit(64, 64, stride=2), unit(128, 128, stride=2)])
        self.down = nn.ModuleList([SplitBlock(192, 128), SplitBlock(384, 256)])
        self.head = Head((64, 128, 256))

    def forward(self, x: Any) -> Any:
        fine = self.fine(x)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.up[0](with_enlarged(coarse, middle))
        fine = self.up[1](with_enlarged(middle, fine))
        middle = self.down[0](torch.cat((self.shrink[0](fine), middle), 1))
        coarse = self.down[1](torch.cat((self.shrink[1](middle), coarse), 1))
        return self.head([fine, middle, coarse])
