import pytest
import torch

import plait as pl


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)
    pl.torch_report(clear=True)
