"""Time twenty configs of a small policy under pytest-torch and under its namesake on PyPI."""

import shutil
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import PYTEST, Command, compare, peer_env

FLOOR = """
from pytest_torch import CheckResult, ContractReport
from pytest_torch._suite import model_suite

def build(suite, check, device, make_tensor, request):
    suite._build(device, make_tensor)
    return ContractReport([CheckResult(check.name, "pass")])

model_suite._run = build
"""
"""A plugin under which every test builds its model and inputs, and checks nothing."""
TORCH_OPTIM = """
import torch
from pytest_torch._running import optimise

class Adam(torch.optim.AdamW):
    lr = 0.0

    def __init__(self, parameters, lr, decay=0.0):
        super().__init__(parameters, lr, weight_decay=decay, fused=True)

optimise.Adam = Adam
"""
"""A plugin that puts torch's optimizer in the place of ours."""


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(Path(__file__).with_name("torch_workload") / "test_configs.py", folder)
        (folder / "floor.py").write_text(FLOOR)
        (folder / "optim.py").write_text(TORCH_OPTIM)
        (folder / "configs").mkdir()
        for rnn, trains, goals in product(("GRU", "LSTM"), ("true", "false"), (4, 6, 8, 12, 21)):
            (folder / "configs" / f"{rnn}_{trains}_{goals}.yaml").write_text(
                f"task:\n  categories: {goals}\n"
                f"rl:\n  hidden_size: 512\n  rnn: {rnn}\n  train_encoder: {trains}\n"
            )
        expect = "150 passed, 10 skipped"
        print("20 configs, 160 tests")
        costs = compare(
            {
                "ours": Command(PYTEST, folder, expect=expect),
                "peer": Command(PYTEST, folder, peer_env("pytest-torch", "1.1.1"), expect),
                "floor": Command([*PYTEST, "-p", "floor"], folder, expect="160 passed"),
                "ours with torch.optim": Command([*PYTEST, "-p", "optim"], folder, expect=expect),
            },
            repeats=5,
        )
    ours, peer, floor, optim = costs.values()
    print(f"above the floor: {ours.cpu / floor.cpu - 1:.2f} of the floor's CPU time")
    print(f"our own Adam saves {1 - ours.cpu / optim.cpu:.0%} (it must save a fifth)")
    print(
        f"{peer.wall / ours.wall:.2f} times as fast as the peer (target 1.5); "
        f"{peer.cpu / ours.cpu:.2f} times by CPU time"
    )


if __name__ == "__main__":
    main()
