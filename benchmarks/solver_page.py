"""Measure the HTML report: the size of the scoreboard, and how long its filters make a reader wait.

A wait runs from the event until the list is laid out. It also takes the manual's picture.
"""

import json
import re
import statistics
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SCOREBOARD = ROOT / "docs" / "solvers" / "scoreboard.html"
LARGE_CASES = 6000
FILTERS = (("q", "python"), ("q", "no such words"), ("outcome", "xfail"), ("tag", "core"))
WAIT = """
const control = document.querySelector(`[name=${arguments[0]}]`);
const set = (value) => {
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  return document.body.offsetHeight;
};
const start = performance.now();
set(arguments[1]);
const wait = performance.now() - start;
set("");
return wait;
"""


def main() -> None:
    sys.path.append(str(ROOT / "tests" / "browser"))
    import firefox

    head, text, tail = re.split(r'(?<=id="data">)(.*?)(?=</script>)', SCOREBOARD.read_text("utf-8"))
    data = json.loads(text)
    cases = data["cases"]
    size = SCOREBOARD.stat().st_size / 1e6
    print(f"{len(cases)} cases on {len(data['backends'])} backends: {size:.2f} MB")
    print(f"  for 600 cases: {size * 600 / len(cases):.2f} MB (target: under 5)")
    data["cases"] = [cases[n % len(cases)] | {"key": f"copy::{n}"} for n in range(LARGE_CASES)]
    large = ROOT / "dist" / "scoreboard-large.html"
    large.parent.mkdir(exist_ok=True)
    large.write_text(head + json.dumps(data).replace("<", "\\u003c") + tail, encoding="utf-8")

    with firefox.start() as browser:
        browser.set_window_size(1300, 900)
        medians = []
        for count, page in ((len(cases), SCOREBOARD), (LARGE_CASES, large)):
            browser.get(page.as_uri())
            waits = [browser.execute_script(WAIT, *each) for each in FILTERS * 5]
            medians.append(statistics.median(waits))
            print(f"{count} cases: median wait {medians[-1]:.0f} ms, longest {max(waits):.0f} ms")
        print(f"  ratio of the medians: {medians[1] / medians[0]:.1f} (target: at most 2)")
        browser.get(SCOREBOARD.as_uri())
        browser.save_screenshot(SCOREBOARD.with_suffix(".png"))


if __name__ == "__main__":
    main()
