"""After SU2_CFD, solve its discrete adjoint and write the loss's derivatives to derivatives.json.

SU2 gives the derivative of the loss by each node's x and y. The mesh generator gives how each node
moves with an input, by a finite difference. The derivative by the input is the sum of the products.
"""

import csv
import json
import subprocess
from pathlib import Path

import mesh

STEP = 1e-7
# The adjoint's deck is the flow's, with these options in place of its own.
OPTIONS = {
    "MATH_PROBLEM": "DISCRETE_ADJOINT",
    "OBJECTIVE_FUNCTION": "CUSTOM_OBJFUNC",
    "CUSTOM_OBJFUNC": "'loss'",
    "SOLUTION_FILENAME": "restart",
    "READ_BINARY_RESTART": "NO",
    # With the flow's loose Krylov solver the adjoint's residual can cycle without falling.
    "DISCADJ_LIN_SOLVER": "SMOOTHER",
    "LINEAR_SOLVER_ITER": "5",
    "LINEAR_SOLVER_ERROR": "1e-10",
    "CONV_FIELD": "RMS_ADJ_PRESSURE",
    "CONV_RESIDUAL_MINVAL": "-7",
    "CONV_FILENAME": "adjoint_history",
}


def solve_adjoint():
    """The derivatives of the loss by x and y, for each node in the mesh's order."""
    flow = Path("flow.cfg").read_text().splitlines()
    deck = [line for line in flow if line.partition("=")[0] not in OPTIONS]
    deck += [f"{name}= {value}" for name, value in OPTIONS.items()]
    Path("adjoint.cfg").write_text("\n".join(deck) + "\n")
    with Path("adjoint.log").open("w") as log:
        subprocess.run(["SU2_CFD_AD", "adjoint.cfg"], stdout=log, check=True)
    if "All convergence criteria satisfied" not in Path("adjoint.log").read_text():
        raise SystemExit("The adjoint did not converge: see adjoint.log.")
    with Path("restart_adj_custom.csv").open() as table:
        rows = csv.DictReader(table)
        return [(float(row["Sensitivity_x"]), float(row["Sensitivity_y"])) for row in rows]


def derivative(name, inputs, sensitivities):
    """The derivative of the loss by one input. The cell counts are held, so that nodes match."""
    counts = mesh.cell_counts(inputs)
    nodes, _, _ = mesh.build(inputs, counts)
    moved, _, _ = mesh.build(inputs | {name: inputs[name] + STEP}, counts)
    return sum(
        (by_x * (new_x - x) + by_y * (new_y - y)) / STEP
        for (by_x, by_y), (x, y), (new_x, new_y) in zip(sensitivities, nodes, moved, strict=True)
    )


if __name__ == "__main__":
    inputs = json.loads(Path("inputs.json").read_text())
    sensitivities = solve_adjoint()
    names = [name for name in inputs if name != "rows"]
    derivatives = {f"d(loss)/d({name})": derivative(name, inputs, sensitivities) for name in names}
    Path("derivatives.json").write_text(json.dumps(derivatives, indent=2) + "\n")
