"""The examples in docs/python.md run as they are written, and give the right answers."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from tests.views import stores

PAGE = Path(__file__).parent.parent / "docs" / "python.md"
RECORD = """
for name, source in (("optimizer", opt), ("generator", generator)):
    source.profile(at=[3, 5, 8]).to_csv(f"{name}.csv")
best_length.to_series().to_csv("best_length.csv")
"""


def test_the_examples(tmp_path):
    with Lease(Home(tmp_path / "duct")) as lease:
        writer = stores.Writer(lease, stores.settings())
        writer.fill(25)
        writer.fit()
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    script = [sys.executable, "-c", "\n".join([*examples, RECORD])]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in ("optimizer", "generator"):
        profile = pd.read_csv(tmp_path / f"{name}.csv")
        truth = stores.true_profile(profile["length"])
        np.testing.assert_allclose(profile["loss"], truth, atol=0.01)
        np.testing.assert_allclose(profile["bend"], profile["length"] / 10, atol=0.05)
    assert abs(pd.read_csv(tmp_path / "best_length.csv").iloc[:, 1].median() - 5.77) < 0.4
