import subprocess
import sys

SCRIPT = """
import sys
from elefant.cli.deferred import defer
defer("scipy.stats")
import sklearn.base, scipy.stats
print("scipy.stats._stats_py" in sys.modules)
from scipy.stats import qmc, rankdata
print(rankdata([5, 3]), scipy.stats.norm.cdf(0), qmc.__name__, hasattr(scipy.stats, "nothing"))
defer("pandas")
from pandas.api.types import is_integer
print(is_integer(1), "DataFrame" in vars(sys.modules["pandas"]))
"""


def test_a_deferred_module_loads_whole_when_it_is_first_used():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "False",
        "[2. 1.] 0.5 scipy.stats.qmc False",
        "True True",
    ], done.stderr
