"""What each observation is of, where that is more than a value at a setting."""

from dataclasses import dataclass, replace

from pbo_hpc.surrogates.base import Array

VALUE = -1


@dataclass(frozen=True)
class Sites:
    """A `joint` surrogate takes these in place of `x`. Each entry of `y` then has a row here."""

    x: Array  # (rows, dim)
    level: Array  # (rows,): of fidelity, counted down from the last, whose draws are wanted
    by: Array  # (rows,): the column by which it is a derivative, or VALUE
    levels: int  # in the whole problem
    derivatives: bool  # whether the whole problem has any

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Array | slice) -> "Sites":
        return replace(self, x=self.x[rows], level=self.level[rows], by=self.by[rows])
