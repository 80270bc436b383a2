"""Measure each check's peak memory and its cost in forward passes, on GPT-2 (124M).

Each check runs in a process of its own, beside one that makes a plain forward pass and one that
makes a plain Adam step. A plain ONNX export and a plain AOTInductor build show what torch itself
needs for those. The model is downloaded from Hugging Face. Name tests to run only those.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import PYTEST, Command, run

INFERENCE = (
    *("inference_contract", "compile_parity", "export_parity", "torchscript_parity"),
    *("autocast_parity", "golden", "output_spec", "checkpoint_roundtrip", "layout_invariance"),
    *("no_graph_breaks", "no_recompiles", "onnx_parity", "aoti_parity", "streaming_equivalence"),
    *("checkpoint_loads", "plain_onnx_export", "plain_aoti_build"),
)
TRAINING = (
    *("frozen", "gradients_finite", "all_params_receive_grad"),
    *("loss_decreases", "overfits_one_batch", "optimizer_coverage", "resume_equivalent"),
    *("accumulation_equivalent", "activation_checkpointing", "ddp_equivalent", "matches_reference"),
)
TARGETS = {"plain_forward": (INFERENCE, 2.0), "plain_adam_step": (TRAINING, 1.5)}


def measure(test: str, folder: Path) -> tuple[float, int]:
    """The peak in MiB, and the number of forward passes."""
    args = [*PYTEST, "test_gpt2.py", "-k", test, "--torch-device=cpu", "--torch-update-golden"]
    (folder / "passes").write_bytes(b"")
    cost = run(Command(args, folder, expect="1 passed"))
    return cost.peak_mib, os.path.getsize(folder / "passes")


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        source = Path(__file__).with_name("torch_workload") / "test_gpt2.py"
        (folder / source.name).write_bytes(source.read_bytes())
        measure("save_old_checkpoint", folder)
        for plain, (tests, target) in TARGETS.items():
            if chosen := [test for test in tests if test in (sys.argv[1:] or tests)]:
                base, _ = measure(plain, folder)
                print(f"{plain}: {base:.0f} MiB (target for the checks: {target} times that)")
            for test in chosen:
                peak, passes = measure(test, folder)
                print(
                    f"  {test}: {peak:.0f} MiB, {peak / base:.2f} times, {passes} passes",
                    flush=True,
                )


if __name__ == "__main__":
    main()
