"""The line that explains a failure, from logs as solvers and launchers write them."""

import pytest

from pbo_hpc.simulator.solver import messages

BOX = "-" * 74
MPIRUN = f"""{BOX}
Primary job  terminated normally, but 1 process returned
a non-zero exit code. Per user-direction, the job has been aborted.
{BOX}
{BOX}
mpirun detected that one or more processes exited with non-zero status, thus causing
the job to be terminated. The first process to do so was:

  Process name: [[1,1],0]
  Exit code:    1
{BOX}
"""
SLOTS = f"{BOX}\nThere are not enough slots available\nin the system.\n\nAsk for fewer.\n{BOX}\n"
SU2 = f"""Error in "void CSolver::SetResidual_RMS":
{"-" * 73}
SU2 has diverged (NaN detected).
{"-" * 30} Error Exit {"-" * 31}
"""
FOAM = (
    "--> FOAM FATAL ERROR: (openfoam-2312)\nMaximum number of iterations exceeded\n\nFOAM exiting"
)
FORTRAN = "Fortran runtime error: End of file\n\nError termination. Backtrace:\n#0  0x7f in main\n"
PYTHON = 'Traceback (most recent call last):\n  File "m.py"\n    fail()\nTooCoarse: 3 cells\n'
SRUN = "srun: error: n1: task 0: Exited with exit code 1\n"


@pytest.mark.parametrize(
    ("stderr", "stdout", "expected"),
    [
        (MPIRUN, "Negative volume in cell 7\n", "Negative volume in cell 7"),
        (f"the mesh is too coarse\n{MPIRUN}", "iteration 3\n", "the mesh is too coarse"),
        (SLOTS, "", "There are not enough slots available in the system."),
        (MPIRUN, SU2, 'Error in "void CSolver::SetResidual_RMS": SU2 has diverged (NaN detected).'),
        (FOAM, "Time = 4\n", FOAM.partition("\n\n")[0].replace("\n", " ")),
        (FORTRAN, "", "Fortran runtime error: End of file"),
        (PYTHON, "solve failed once\n", "TooCoarse: 3 cells"),
        (SRUN, " *ERROR in e_c3d: nonpositive jacobian\n", "*ERROR in e_c3d: nonpositive jacobian"),
        ("STOP 1\n", "Convergence failed\nerror = 1.5e-3\n0 errors\n", "Convergence failed"),
        (SRUN, "", SRUN.strip()),
        ("", "", ""),
    ],
)
def test_the_explaining_line(tmp_path, stderr, stdout, expected):
    logs = [tmp_path / "stderr", tmp_path / "stdout"]
    for log, text in zip(logs, (stderr, stdout), strict=True):
        log.write_text(text)
    assert messages.explanation(logs) == expected
