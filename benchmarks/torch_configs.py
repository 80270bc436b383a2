"""Time twenty configs of a small policy under pytest-torch and under its namesake on PyPI."""

import shutil
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import PYTEST, Command, compare, peer_env


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(Path(__file__).with_name("torch_workload") / "test_configs.py", folder)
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
            }
        )
    ours, peer = costs["ours"], costs["peer"]
    print(
        f"{peer.wall / ours.wall:.2f} times as fast as the peer (target 1.3, goal 2); "
        f"{peer.cpu / ours.cpu:.2f} times by CPU time"
    )


if __name__ == "__main__":
    main()
