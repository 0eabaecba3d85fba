"""These tests need PyTorch, so only `make torch` collects them.

The folder is not called torch, since `tests` is on the path and would pass for the package.
"""

import torch

torch.set_num_threads(1)
