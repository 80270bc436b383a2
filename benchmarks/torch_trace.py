"""Measure the size of GPT-2's trace, and its cost in plain training steps.

Both are timed by CPU time on one thread, in one process. The model is downloaded from Hugging Face.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import PYTEST, Command, run


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(Path(__file__).with_name("torch_workload") / "test_gpt2.py", folder)
        for doing, flags in (("recording", ["--torch-update-golden"]), ("comparing", [])):
            args = [*PYTEST, "-k", "timed", "--torch-device=cpu", *flags]
            cost = run(Command(args, folder, {"OMP_NUM_THREADS": "1"}, "2 passed"))
            step, trace = (float((folder / each).read_text()) for each in ("step", "trace"))
            print(
                f"{doing}: {trace:.1f} s, or {trace / step:.1f} steps of {step:.2f} s (target 10); "
                f"{cost.peak_mib:.0f} MiB"
            )
        size = (folder / "__golden__/TestGpt2.trace").stat().st_size
        print(f"the file: {size / 1000:.0f} kB (target 200)")


if __name__ == "__main__":
    main()
