"""python -m fuzz {models,states,arrow} [--minutes N] [libFuzzer's options, or inputs to replay]"""

import argparse
import ctypes
import os
import resource
import sys
import time
import traceback
import warnings
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import atheris

FOLDER = Path("target/fuzzing")
# Inputs are small. An allocation past this aborts the run, even one that is never touched.
MOST_NEW_MEMORY = 1 << 30
# Of CPU time, so that a busy or paused machine is not taken for a hang.
SLOW_SECONDS = 5
HANG_SECONDS = 300


class Campaign:
    """Keeps the first input for each fault, and goes on to find others."""

    target: Any

    def __init__(self, name: str, minutes: float) -> None:
        self.name, self.minutes = name, minutes
        self.corpus, self.findings = FOLDER / name / "corpus", FOLDER / name / "findings"
        self.faults: set[str] = set()
        self.runs = 0

    def prepare(self) -> None:
        import truerate

        from . import arrow, files

        truerate.set_num_threads(1)
        warnings.simplefilter("ignore")
        self.corpus.mkdir(parents=True, exist_ok=True)
        self.findings.mkdir(exist_ok=True)
        if self.name == "arrow":
            self.target = arrow.Columns()
        else:
            self.target = files.Files(getattr(files, self.name)())
        for number, seed in enumerate(self.target.seeds):
            (self.corpus / f"seed-{number}").write_bytes(seed)

    def mutate(self, data: bytes, most: int, seed: int) -> bytes:
        return self.target.mutate(data, seed)[:most]

    def run(self, data: bytes) -> None:
        self.runs, start = self.runs + 1, time.process_time()
        try:
            self.target.run(data)
            assert time.process_time() - start < SLOW_SECONDS, "too slow"
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._note(error, data)
        if start > 60 * self.minutes:
            work = f"{self.runs:,} inputs in {start / 60:.1f} CPU-minutes"
            print(f"{self.name}: {work}, {len(self.faults)} findings", flush=True)
            # Atheris has no way to be told to stop.
            os._exit(bool(self.faults))

    def _note(self, error: BaseException, data: bytes) -> None:
        place = traceback.extract_tb(error.__traceback__)[-1]
        words = "".join(filter(str.isalpha, str(error)))[:20]
        fault = f"{type(error)} {place.filename}:{place.lineno} {words}"
        if fault not in self.faults:
            self.faults.add(fault)
            path = self.findings / f"{zlib.crc32(data):08x}"
            path.write_bytes(data)
            print(f"FINDING {path}\n{traceback.format_exc()}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("target", choices=["models", "states", "arrow"])
    parser.add_argument("--minutes", type=float, default=15, help="of CPU time")
    options, passed_on = parser.parse_known_args()
    campaign = Campaign(options.target, options.minutes)

    flags = [f"-timeout={HANG_SECONDS}", f"-artifact_prefix={campaign.findings}/", "-max_len=99999"]
    flags += ["-print_funcs=0", "-entropic_scale_per_exec_time=1"]
    replays = any(not argument.startswith("-") for argument in passed_on)
    # The Arrow import turns some panics into errors, and their backtraces would take all the time.
    os.environ["RUST_BACKTRACE"] = str(int(replays))
    arguments = [sys.argv[0], *flags, *passed_on, *([] if replays else [str(campaign.corpus)])]
    # The extension reports its coverage to libFuzzer, which looks for a mutator as it is loaded.
    ctypes.CDLL(find_spec("atheris.custom_mutator").origin, os.RTLD_GLOBAL)
    ctypes.CDLL(f"{atheris.path()}/ubsan_with_fuzzer.so", os.RTLD_GLOBAL)
    campaign.prepare()
    atheris.Setup(arguments, campaign.run, custom_mutator=campaign.mutate)

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MOST_NEW_MEMORY, resource.RLIM_INFINITY))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
