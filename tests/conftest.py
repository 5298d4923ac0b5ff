import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.rig import Rig, Slurm

settings.register_profile(
    "untimed", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("untimed")


@pytest.fixture
def rig(tmp_path):
    made = Rig(tmp_path / "a campaign")
    yield made
    made.close()


@pytest.fixture
def slurm(monkeypatch):
    """A real SLURM for this test alone. Its folder's name must be short, as it holds sockets."""
    cluster = Slurm(Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp")))
    cluster.manage("up")
    monkeypatch.setenv("SLURM_CONF", str(cluster.folder / "slurm.conf"))
    yield cluster
    cluster.manage("down")
    shutil.rmtree(cluster.folder)


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Put a shell script in the place of a program. In it, $real is the program itself."""
    folder = tmp_path / "bin"
    folder.mkdir()
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{folder}:{path}")

    def install(name, script):
        real = shutil.which(name, path=path)
        (folder / name).write_text(f"#!/usr/bin/env bash\nreal={real}; here={folder}\n{script}\n")
        (folder / name).chmod(0o755)

    return install
