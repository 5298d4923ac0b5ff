"""Write mesh.su2 for the diffuser in inputs.json.

Lengths are in inlet half-heights. The lower edge is the plane of symmetry. The upper wall is a
straight duct, then a Bezier curve up to the area ratio, then a straight duct again. The curve's
end points are doubled, so that it meets the ducts without a corner.
"""

import json
import math
from itertools import pairwise
from pathlib import Path

AREA_RATIO = 1.9
INLET_DUCT = 2.0
OUTLET_DUCT = 4.0
SLOT_WIDTH = 0.2
# Cells: along the inlet duct, the curved wall and the outlet duct, and across the flow. An input
# `rows` replaces ROWS, and scales the others with it.
INLET_CELLS, WALL_CELLS, OUTLET_CELLS, ROWS = 15, 72, 18, 36
# The same on every mesh: the slot's end nodes belong to the wall, so fewer cells would bleed less.
SLOT_CELLS = 4
WALL_CLUSTERING = 3.0


def height(x, inputs):
    """The wall's distance from the plane of symmetry."""
    along = min(max(x / inputs["length"], 0.0), 1.0)
    points = [0.0, 0.0, *(inputs[f"wall_{index}"] for index in range(1, 5)), 1.0, 1.0]
    while len(points) > 1:
        points = [near + along * (far - near) for near, far in pairwise(points)]
    return 1 + (AREA_RATIO - 1) * points[0]


def stretch(start, end, cells, first):
    """The far edges of `cells` cells, the first about `first` wide, that widen evenly."""
    share = min(1.0, first * cells / abs(end - start))
    steps = [cell / cells for cell in range(1, cells + 1)]
    return [start + (end - start) * step * (share + (1 - share) * step) for step in steps]


def cell_counts(inputs):
    """Cells in the inlet duct, before the slot, in it, after it, in the outlet duct, and across."""
    rows = inputs.get("rows", ROWS)
    inlet, wall, outlet = (
        max(round(cells * rows / ROWS), 1) for cells in (INLET_CELLS, WALL_CELLS, OUTLET_CELLS)
    )
    before = min(max(round(wall * inputs["bleed_at"]), 1), wall - 1)
    return inlet, before, SLOT_CELLS, wall - before, outlet, rows


def stations(inputs, inlet, before, slot, after, outlet):
    """The x of each column of nodes, and the columns where the slot starts and ends."""
    length = inputs["length"]
    front = inputs["bleed_at"] * (length - SLOT_WIDTH)
    back = front + SLOT_WIDTH
    fine, usual = SLOT_WIDTH / slot, length / (before + after)
    xs = stretch(0, -INLET_DUCT, inlet, usual)[::-1]
    xs += [*stretch(front, 0, before, fine)[::-1], front]
    xs += stretch(front, back, slot, fine)
    xs += stretch(back, length, after, fine)
    xs += stretch(length, length + OUTLET_DUCT, outlet, usual)
    return xs, inlet + before, inlet + before + slot


def build(inputs, counts=None):
    """The nodes (x, y), the anticlockwise quadrilaterals, and the edges of each boundary."""
    *along, rows = counts or cell_counts(inputs)
    xs, front, back = stations(inputs, *along)
    across = [
        math.tanh(WALL_CLUSTERING * row / rows) / math.tanh(WALL_CLUSTERING)
        for row in range(rows + 1)
    ]
    nodes = [(x, share * height(x, inputs)) for x in xs for share in across]
    columns = [range(start, start + rows + 1) for start in range(0, len(nodes), rows + 1)]
    cells = [
        (left[row], right[row], right[row + 1], left[row + 1])
        for left, right in pairwise(columns)
        for row in range(rows)
    ]
    top = list(pairwise(column[-1] for column in columns))
    boundaries = {
        "inlet": list(pairwise(columns[0])),
        "outlet": list(pairwise(columns[-1])),
        "symmetry": list(pairwise(column[0] for column in columns)),
        "wall": top[:front] + top[back:],
        "slot": top[front:back],
    }
    return nodes, cells, boundaries


def su2_text(nodes, cells, boundaries):
    """The mesh in SU2's own format, where element type 9 is a quadrilateral and 3 a line."""
    lines = ["NDIME= 2", f"NELEM= {len(cells)}"]
    lines += [" ".join(map(str, (9, *cell))) for cell in cells]
    lines += [f"NPOIN= {len(nodes)}", *(f"{x} {y}" for x, y in nodes)]
    lines.append(f"NMARK= {len(boundaries)}")
    for name, edges in boundaries.items():
        lines += [f"MARKER_TAG= {name}", f"MARKER_ELEMS= {len(edges)}"]
        lines += [f"3 {start} {end}" for start, end in edges]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    inputs = json.loads(Path("inputs.json").read_text())
    Path("mesh.su2").write_text(su2_text(*build(inputs)))
