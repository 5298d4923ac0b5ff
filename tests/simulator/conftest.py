import pytest

from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import Output, Simulator


@pytest.fixture
def read(tmp_path):
    """The output `y`, by this rule, of a run that wrote this text."""

    def read(text, file="out", **rule):
        (tmp_path / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        simulator = Simulator("true", outputs={"y": Output(file, **rule)}, needed=("y",))
        return read_outputs(simulator, tmp_path)["y"]

    return read
