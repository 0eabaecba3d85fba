"""Print the thread count, then each package that using truerate loads beyond Python's own."""

import sys

if __name__ == "__main__":
    before = set(sys.modules)

    import truerate as tr

    tr.auc([0, 1], [0.1, 0.2])
    tr.SegmentCalibrator().fit([0.1, 0.2], [0, 1], segments=["a", "b"]).predict([0.1], ["a"])
    packages = {name.partition(".")[0] for name in set(sys.modules) - before}
    public = {name for name in packages - sys.stdlib_module_names if not name.startswith("_")}
    print(tr.get_num_threads(), *sorted(public - {"cython_runtime"}), sep="\n")
