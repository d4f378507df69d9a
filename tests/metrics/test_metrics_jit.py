import os
import subprocess
import sys

import pytest

from fraudjob.metrics.jit import thread_map

WITHOUT_JIT = """
import sys
import numpy as np
from fraudjob import metrics

rng = np.random.default_rng(0)
y = rng.random(100) < 0.3
first, second = (rng.random((2, 100)) + y / 3).round(1)
for weights in None, rng.integers(0, 3, 100):
    result = metrics.ranking(y, first, sample_weight=weights)
    print(result, result.curve, result.intervals)
    print(np.round(metrics.paired_difference(y, first, second, sample_weight=weights), 12))
print(metrics.bin_counts(second, metrics.freeze_bins(first)), metrics.wasserstein(first, second))
assert not {"prefect", "xgboost", "sklearn", "scipy.stats", "pandas"} & set(sys.modules)
"""

KERNEL = """
from fraudjob.metrics.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(2), sum(double.stats.cache_hits.values()))
"""


def run(*arguments, **changes):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")} | changes
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_same_figures_with_the_jit_off_and_no_heavy_import():
    # Plain Python checks every index, which the compiled kernels do not.
    assert run("-c", WITHOUT_JIT, NUMBA_DISABLE_JIT="1") == run("-c", WITHOUT_JIT)


@pytest.fixture
def run_read_only(tmp_path):
    # Files stand where the folders would be made, which stops root as well.
    for name in "__pycache__", "home":
        (tmp_path / name).touch()
    (tmp_path / "script.py").write_text(KERNEL)
    home = str(tmp_path / "home")
    return lambda: run(tmp_path / "script.py", HOME=home, XDG_CACHE_HOME=home, TMPDIR=str(tmp_path))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file owners")
def test_a_read_only_install_and_home_compile_once_in_a_private_folder(run_read_only, tmp_path):
    assert [run_read_only(), run_read_only()] == ["4 0\n", "4 1\n"]
    (folder,) = tmp_path.glob("fraudjob-kernels-*")
    folder.chmod(0o777)
    assert run_read_only() == "4 0\n"


def test_thread_map_keeps_order_nests_and_raises():
    assert thread_map(lambda n: thread_map(abs, range(-n, 0)), range(3)) == [[], [1], [2, 1]]
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda n: 1 / n, [1, 0, 2])
