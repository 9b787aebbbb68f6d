import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[3] / "docs" / "examples" / "bmrm_manual.py"


def test_the_manuals_examples_classify_well(data_folder):
    main = runpy.run_path(str(SCRIPT))["main"]
    w8a, dna = main(str(data_folder / "sparse/w8a.svm.gz"), data_folder / "tables/dna.csv")
    assert w8a > 0.98
    assert dna > 0.9
