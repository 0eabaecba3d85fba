"""Fork a process whose store watches a directory. Print what a child and then the parent serve."""

import os
import sys

import truerate as tr
from support.releases import marked, serving, wait_until

if __name__ == "__main__":
    directory = tr.ModelDirectory(sys.argv[1])
    directory.publish(marked(1))
    store = tr.CalibratorStore.from_directory(directory, every="1ms")
    for version in range(2, 12):
        if not (child := os.fork()):
            wait_until(lambda version=version: store.version == version)
            print(*serving(store), flush=True)
            store.stop_watching()
            os._exit(0)
        directory.publish(marked(version))
        assert os.waitpid(child, 0)[1] == 0
    wait_until(lambda: store.version == version)
    print(*serving(store))
