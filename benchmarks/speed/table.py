"""The figures, their aims, and how they are printed."""

import operator
from collections.abc import Sequence
from typing import Literal

from attrs import frozen

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


@frozen
class Aim:
    of: Literal["value", "ratio", "excess"]
    comparison: Literal["<", "<=", ">="]
    bound: float


@frozen
class Row:
    measure: str
    unit: str
    value: float
    floor: float | None = None
    """Or whatever else `measure` says that the value is compared with."""
    aim: Aim | None = None

    @property
    def holds(self) -> bool | None:
        match self.aim:
            case Aim("value", comparison, bound):
                return _COMPARISONS[comparison](self.value, bound)
            case Aim("ratio", comparison, bound):
                return _COMPARISONS[comparison](self.value / self.floor, bound)
            case Aim("excess", comparison, bound):
                return _COMPARISONS[comparison](self.value - self.floor, bound)
        return None

    def cells(self) -> list[str]:
        aim = ""
        if self.aim:
            form = {"value": "{} {}", "ratio": "{}x", "excess": "floor + {} {}"}[self.aim.of]
            aim = f"{self.aim.comparison} {form.format(f'{self.aim.bound:,g}', self.unit)}"
        return [
            self.measure,
            self._amount(self.value),
            "" if self.floor is None else self._amount(self.floor),
            f"{self.value / self.floor:.2f}" if self.floor else "",
            aim,
            {True: "yes", False: "NO", None: ""}[self.holds],
        ]

    def _amount(self, number: float) -> str:
        return f"{number:{',.0f' if number >= 100 else '.3g'}} {self.unit}".rstrip()


def markdown(rows: Sequence[Row]) -> str:
    lines = [["Measure", "threadwise", "Floor", "Ratio", "Aim", "Holds"]]
    lines += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
