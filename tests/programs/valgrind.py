"""Run `unsafe_code` under memcheck, and fail on an error that involves the extension.

Python and the loader have reports of their own, which vary by release. So an error counts if the
extension is in any of its stacks: where it happened, or where its memory came from or was freed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

OPTIONS = ("--xml=yes", "--track-origins=yes", "--num-callers=30", "--fair-sched=yes")
OPTIONS += ("--show-leak-kinds=none", "--errors-for-leak-kinds=none")


def our_errors(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        program = (sys.executable, "-m", "programs.unsafe_code", *arguments)
        subprocess.run(
            ["valgrind", *OPTIONS, f"--xml-file={folder}/%p", *program],
            env=os.environ | {"PYTHONMALLOC": "malloc", "OPENBLAS_NUM_THREADS": "1"},
            check=True,
        )
        reports = [ElementTree.parse(path) for path in Path(folder).iterdir()]
    errors = [error for report in reports for error in report.iter("error")]
    ours = [e for e in errors if any("truerate/_native" in obj.text for obj in e.iter("obj"))]
    print(f"{' '.join(program[2:])}: {len(ours)} of {len(errors)} errors involve the extension")
    return ours


def described(error):
    shown = ("what", "auxwhat", "fn")
    return "\n  ".join(part.text for part in error.iter() if part.tag in shown)


if __name__ == "__main__":
    if errors := our_errors(*sys.argv[1:]):
        sys.exit("\n".join(map(described, errors)))
    if not our_errors("--lie"):
        sys.exit("valgrind missed a read past the end of a buffer, so its silence shows nothing")
