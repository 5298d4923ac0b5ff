import os
import subprocess
import sys

from tests.rig import ROOT


def test_the_demo_runs_from_a_wheel(tmp_path):
    """The wheel is first on the path, so a file that it lacks is missed."""
    python, site = sys.executable, tmp_path / "site"
    subprocess.run(
        [python, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [python, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel],
        check=True,
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    where = subprocess.check_output(
        [python, "-c", "import pbo_hpc; print(pbo_hpc.__file__)"], **options
    )
    assert where.startswith(str(site))
    assert "Finished" in subprocess.check_output([python, site / "bin" / "pbo", "demo"], **options)
    assert "heat_loss" in (tmp_path / "pbo-demo" / "report.html").read_text()
