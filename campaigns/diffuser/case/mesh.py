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
# Cells: along the inlet duct, the curved wall, the slot and the outlet duct, and across the flow.
INLET_CELLS, WALL_CELLS, SLOT_CELLS, OUTLET_CELLS, ROWS = 10, 48, 4, 12, 24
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


def stations(inputs):
    """The x of each column of nodes, and the columns where the slot starts and ends."""
    length = inputs["length"]
    front = inputs["bleed_at"] * (length - SLOT_WIDTH)
    back = front + SLOT_WIDTH
    before = min(max(round(WALL_CELLS * inputs["bleed_at"]), 1), WALL_CELLS - 1)
    fine = SLOT_WIDTH / SLOT_CELLS
    upstream = [*stretch(0, -INLET_DUCT, INLET_CELLS, length / WALL_CELLS)[::-1]]
    upstream += [*stretch(front, 0, before, fine)[::-1], front]
    slot = stretch(front, back, SLOT_CELLS, fine)
    downstream = stretch(back, length, WALL_CELLS - before, fine)
    downstream += stretch(length, length + OUTLET_DUCT, OUTLET_CELLS, length / WALL_CELLS)
    return upstream + slot + downstream, len(upstream) - 1, len(upstream) - 1 + SLOT_CELLS


def build(inputs):
    """The nodes (x, y), the anticlockwise quadrilaterals, and the edges of each boundary."""
    xs, front, back = stations(inputs)
    across = [
        math.tanh(WALL_CLUSTERING * row / ROWS) / math.tanh(WALL_CLUSTERING)
        for row in range(ROWS + 1)
    ]
    nodes = [(x, share * height(x, inputs)) for x in xs for share in across]
    columns = [range(start, start + ROWS + 1) for start in range(0, len(nodes), ROWS + 1)]
    cells = [
        (left[row], right[row], right[row + 1], left[row + 1])
        for left, right in pairwise(columns)
        for row in range(ROWS)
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
