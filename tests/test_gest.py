"""libEnsemble drives the generator in test_python_docs.py."""

import numpy as np
import pytest
from gest_api.vocs import VOCS, ContinuousVariable

from pbo_hpc.gest import ProfileGenerator


def generator(variables=None, objectives=None, control="c", **more):
    variables = variables or {"c": [0, 1], "z": [0, 1]}
    vocs = VOCS(variables=variables, objectives=objectives or {"y": "MAXIMIZE"}, **more)
    return ProfileGenerator(vocs, control, runs=30, initial=20, surrogate="gp")


@pytest.mark.parametrize(
    ("constraint", "sense", "best"),
    [
        (["LESS_THAN", 0.6], "MAXIMIZE", 0.6),
        (["GREATER_THAN", 0.3], "MINIMIZE", 0.3),
        (["BOUNDS", 0.2, 0.7], "MAXIMIZE", 0.7),
    ],
)
def test_constraints_bound_the_profile(constraint, sense, best):
    made = generator(objectives={"y": sense}, constraints={"beam:size": constraint})
    points = made.suggest(20)
    made.ingest([at | {"y": at["z"], "beam:size": at["z"], "_other": "x"} for at in points])
    assert made.profile(at=[0.5])["y"][0] == pytest.approx(best, abs=0.05)


def test_every_kind_of_variable_and_a_failed_run():
    whole = ContinuousVariable(domain=[1, 5], dtype=int)
    variables = {"c": {8, 2, 4}, "vanes": whole, "liner": {"smooth", "ribbed"}}
    made = generator(variables, constants={"mesh": [91, 31]})
    points = made.suggest(4)
    for point in points:
        assert point["c"] in (2, 4, 8)
        assert isinstance(point["vanes"], int)
        assert point["liner"] in ("smooth", "ribbed")
        assert point["mesh"] == [91, 31]
    made.ingest([at | {"y": y} for at, y in zip(points, [1.0, 2.0, np.nan, None], strict=True)])
    assert not made.optimizer.has_model
    assert len(made.suggest()) == 1


def test_it_gives_as_many_points_as_asked_or_none():
    made = generator({"c": {1, 2}, "z": {1, 2}})
    with pytest.raises(ValueError, match="4 untried"):
        made.suggest(5)
    assert len(made.suggest(4)) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objectives": {"y": "MINIMIZE", "w": "MINIMIZE"}}, "exactly one"),
        ({"objectives": {"y": "EXPLORE"}}, "exactly one"),
        ({"control": "C"}, "did you mean 'c'"),
        ({"variables": {"c": [0, 1], "z": "CONTEXTUAL"}}, "variables.z"),
    ],
)
def test_what_it_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        generator(**options)
