"""The example campaigns' cases, on their real solvers."""

import re
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.solvers import CAMPAIGNS, Example
from pbo_hpc.simulator import case

DIFFUSER = CAMPAIGNS / "diffuser"
SPACE = Example.in_folder(DIFFUSER).space
MESH = runpy.run_path(str(DIFFUSER / "case/mesh.py"))
STRAIGHT = {"wall_1": 0.2, "wall_2": 0.4, "wall_3": 0.6, "wall_4": 0.8, "bleed_at": 0.3}


@pytest.mark.parametrize("name", sorted(folder.name for folder in CAMPAIGNS.iterdir()))
def test_the_case_passes_its_checks(name):
    example = Example.in_folder(CAMPAIGNS / name)
    case.check(example.simulator, example.folder, example.space.names, "diffuser" not in name)
    assert example.space.dim >= (4 if name == "panel" else 5)


def test_nec2c_gives_the_reference_gains_at_the_reference_settings():
    yagi = Example.in_folder(CAMPAIGNS / "yagi")
    reference = pd.read_csv(yagi.folder / "reference.csv")
    gains = [yagi.run(point) for point in reference[list(yagi.space.names)].to_dict("records")]
    assert gains == pytest.approx(list(reference["gain"]), abs=0.021)


def test_the_worst_gain_is_the_least_of_five_runs_at_one_frequency(tmp_path):
    band = Example.in_folder(CAMPAIGNS / "yagi-band")
    reference = pd.read_csv(CAMPAIGNS / "yagi/reference.csv")
    point = reference[list(band.space.names)].iloc[15].to_dict()
    single = Example.in_folder(shutil.copytree(CAMPAIGNS / "yagi", tmp_path / "yagi"))
    deck = single.folder / "case/yagi.nec"
    text, gains = deck.read_text(), []
    for frequency in range(144, 149):
        deck.write_text(text.replace("144.2", str(frequency)))
        gains.append(single.run(point))
    assert band.outputs(point) == {"gain": gains}
    assert band.run(point) == min(gains) < gains[0] - 0.1


def test_calculix_gives_the_reference_panels_with_stress_to_spare():
    panel = Example.in_folder(CAMPAIGNS / "panel")
    for row in pd.read_csv(panel.folder / "reference.csv").to_dict("records"):
        outputs = panel.outputs({name: row[name] for name in panel.space.names})
        assert outputs["volume"] == pytest.approx(row["volume"], rel=1e-3)
        assert outputs["f1"] > 59.9
        assert 0 < abs(outputs["w"]) < 1.002 * row["span"] / 250
        assert len(outputs["stress"]) == 48 * 8
        # Beam theory for a T-section under 2 N/mm. No integration point lies at the very edge.
        skin, web, h = 200 * row["t_skin"], row["h"] * row["t_web"], row["h"]
        centre = web * h / 2 / (skin + web)
        inertia = skin * centre**2 + web * (h**2 / 12 + (h / 2 - centre) ** 2)
        at_the_edge = 2 * row["span"] ** 2 / 8 * (h - centre) / inertia
        assert 0.7 * at_the_edge < max(map(abs, outputs["stress"])) < min(at_the_edge, 80)


def test_neuralfoil_gives_a_usual_drag_for_a_usual_section():
    section = {"thickness": 0.12, "camber": 0.02, "camber_at": 0.4, "nose": 1.0, "tail": 0.8}
    drag = Example.in_folder(CAMPAIGNS / "airfoil").run(section | {"lift": 0.8, "reynolds": 1e6})
    assert 0.006 < drag < 0.010


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=6, max_size=6), st.sampled_from([(12, 1e-2), (36, 2e-3)]))
def test_the_mesh_fills_the_diffuser(unit, level):
    (inputs,), (rows, error) = SPACE.decode(np.array([unit])), level
    nodes, cells, boundaries = MESH["build"](inputs | {"rows": rows})
    nodes = np.array(nodes)
    x, y = nodes[np.array(cells)].T
    areas = (x * np.roll(y, -1, 0) - y * np.roll(x, -1, 0)).sum(0) / 2
    # The mean of a Bezier curve is the mean of its control points.
    rise = (sum(inputs[f"wall_{index}"] for index in range(1, 5)) + 2) / 8
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(
        2 + inputs["length"] * (1 + 0.9 * rise) + 4 * 1.9, rel=error
    )

    sides = [frozenset((cell[corner - 1], cell[corner])) for cell in cells for corner in range(4)]
    outer = pd.Series(sides).drop_duplicates(keep=False)
    marked = [frozenset(edge) for edges in boundaries.values() for edge in edges]
    assert sorted(marked, key=sorted) == sorted(outer, key=sorted)

    slot = nodes[np.array(boundaries["slot"]), 0]
    front = inputs["bleed_at"] * (inputs["length"] - 0.2)
    assert (slot.min(), slot.max()) == pytest.approx((front, front + 0.2))


def test_the_deck_sets_a_condition_on_each_boundary_of_the_mesh():
    deck = (DIFFUSER / "case/flow.cfg").read_text()
    conditions = "".join(re.findall(r"^MARKER_(?:HEATFLUX|SYM|INLET|OUTLET)=(.*)", deck, re.M))
    mesh = MESH["su2_text"](*MESH["build"](STRAIGHT | {"length": 5.0}))
    assert sorted(re.findall(r"[a-z]+", conditions)) == sorted(re.findall(r"TAG= (\w+)", mesh))


@pytest.mark.slow
def test_su2_loses_more_in_a_short_diffuser():
    diffuser = Example.in_folder(DIFFUSER)
    case.check(diffuser.simulator, DIFFUSER, diffuser.space.names)
    short, long = (diffuser.run(STRAIGHT | {"length": length}) for length in (3.0, 8.0))
    sudden_expansion = (1 - 1 / 1.9) ** 2
    assert 0.02 < long < short < sudden_expansion


@pytest.mark.slow
def test_su2s_adjoint_agrees_with_central_differences():
    plain, adjoint = (Example.in_folder(CAMPAIGNS / n) for n in ("diffuser", "diffuser-adjoint"))
    point = STRAIGHT | {"length": 5.0, "rows": 12}
    outputs = adjoint.outputs(point)
    for name in SPACE.names:
        difference = plain.slope(point, name, 0.002)
        assert outputs[f"d(loss)/d({name})"] == pytest.approx(difference, rel=0.02)
