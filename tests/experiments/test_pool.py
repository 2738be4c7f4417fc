import multiprocessing
import subprocess
import sys

import pytest

from hinormer.errors import RunError
from hinormer.experiments.pools.worker_process import WorkerProcess


def test_a_daemon_such_as_a_dask_worker_can_start_a_process_and_close_it(home, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    process = WorkerProcess()
    assert (list(process.devices("cpu")), process.alive) == (["cpu"], True)
    process.close()
    assert not process.alive
    with pytest.raises(RunError, match="killed"):
        process.devices("cpu")


def test_a_script_needs_no_main_guard_and_its_folder_shadows_no_module(home, tmp_path):
    (work := tmp_path / "work").mkdir()
    for name in ("random", "loky", "multiprocessing"):
        (work / f"{name}.py").write_text("open('imported', 'w')")
    (script := tmp_path / "script.py").write_text(
        "from hinormer.experiments.pools import LocalPool\nwith LocalPool() as pool: print(*pool.devices('cpu'))"
    )
    done = subprocess.run([sys.executable, script], cwd=work, capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr, (work / "imported").exists()) == ("cpu\n", "", False)
