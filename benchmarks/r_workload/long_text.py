"""How the time to report a text mismatch grows with the text. r_snapshot.py runs this."""

import statistics
import time

import pytest


def test_growth(r_snapshot):
    def seconds(count):
        actual = "\n".join(str(n if n % 2 else n + 0.25) for n in range(1, count + 1))
        code = f"writeLines(sprintf('%d', 1:{count}))"
        start = time.process_time()
        with pytest.raises(AssertionError, match=r"\+2\.25"):
            r_snapshot.assert_match_text(actual, name=str(count), code=code)
        return time.process_time() - start

    # The first round records.
    rounds = [(seconds(20_000), seconds(200_000)) for _ in range(10)][1:]
    short, long = map(statistics.median, zip(*rounds, strict=True))
    print(f"A mismatch in every second line: 20,000 lines {short:.3f} s, 200,000 {long:.3f} s CPU")
    print(f"  {long / short:.1f} times the time (target 15)")
