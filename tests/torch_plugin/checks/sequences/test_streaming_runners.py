"""`assert_streaming_equivalent` on two functions."""

import pytest
import torch

from pytest_torch import (
    CheckFailure,
    OptionError,
    StreamingEquivalence,
    assert_streaming_equivalent,
)

X = torch.arange(16.0).view(2, 8).sin()


def failures(full, stream, inputs=X, **options):
    options = {"chunk_sizes": (4,), "raise_on_failure": False} | options
    report = assert_streaming_equivalent(full, stream, inputs, **options)
    return [each.name for each in report.checks if not each.passed]


def totals(x):
    return x.cumsum(1)


class Totals:
    total = 0

    def __call__(self, chunk):
        sums = self.total + chunk.cumsum(1)
        self.total = sums[:, -1:]
        return sums

    def reset(self):
        self.total = 0


def test_a_runner_that_keeps_its_state_needs_a_reset_that_works():
    runner = Totals()

    assert failures(totals, runner, reset=runner.reset, chunk_sizes=(1, 3)) == []
    assert failures(totals, Totals(), reset=lambda: None) == ["reset", "isolation"]


def test_a_runner_that_drops_its_state_fails_with_the_chunk_size_and_place():
    with pytest.raises(CheckFailure, match=r"\(chunked\[1\]\): output differs .* at \[\d, \d\]"):
        assert_streaming_equivalent(totals, totals, X, reset=lambda: None)


def test_a_state_that_streams_share_is_found_by_taking_turns():
    shared = Totals()

    def start():
        shared.reset()
        return shared

    def resume(chunk, runner):
        return runner(chunk), runner

    assert failures(totals, resume, init_state=Totals) == []
    assert failures(totals, resume, init_state=start) == ["isolation"]


@pytest.mark.parametrize(
    ("skips", "spared"),
    [
        ({}, []),
        ({"skip_first": 1}, [0, 4]),
        ({"skip_last": 2}, [2, 3, 6, 7]),
        ({"skip_warmup": 3}, [0, 1, 2]),
    ],
)
def test_only_the_skipped_frames_may_be_wrong(skips, spared):
    options = {"reset": lambda: None, "equivalence": {4: StreamingEquivalence(**skips)}}

    def passes(frame):
        return not failures(lambda x: x + torch.eye(8)[frame], lambda x: x, **options)

    assert list(filter(passes, range(8))) == spared


def test_skipped_frames_may_be_left_out_but_not_all_frames():
    def run(stream, **skips):
        allowed = StreamingEquivalence(**skips)
        return failures(lambda x: x, stream, reset=lambda: None, equivalence=allowed)

    assert run(lambda x: x[:, 1:], skip_first=1) == []
    assert run(lambda x: x[:, :-1], skip_first=1) == ["chunked[4]"]
    assert run(lambda x: x[:, 1:]) == ["chunked[4]"]
    assert run(lambda x: x, skip_first=4) == ["chunked[4]"]


def test_structured_inputs_pooled_outputs_and_another_way_to_join():
    inputs, start = {"x": X, "gain": torch.tensor([[2.0], [3.0]])}, {"reset": lambda: None}

    def last(given):
        return {"last": given["x"][:, -1] * given["gain"][:, 0]}

    assert failures(last, last, inputs, **start) == []
    assert failures(torch.sum, torch.sum, combine=sum, **start) == []
    assert failures(torch.sum, torch.sum, **start) == ["chunked[4]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a known start"),
        ({"reset": list, "checks": ["chunks"]}, "Did you mean 'chunked'"),
        ({"reset": list, "chunk_sizes": [0]}, "1 or more"),
        ({"reset": list, "seq_dim": 2}, "no input has an axis 2"),
        ({"reset": list, "pieces": [4, 4]}, "pieces is for a model"),
    ],
)
def test_a_wrong_option_says_what_to_give(options, message):
    with pytest.raises(OptionError, match=message):
        assert_streaming_equivalent(totals, totals, X, **options)


def test_an_option_for_runners_is_refused_for_a_model():
    with pytest.raises(OptionError, match="For a model, give step or pieces"):
        assert_streaming_equivalent(torch.nn.GRU(8, 2), X, chunk_sizes=[2])


@pytest.mark.parametrize("bug", [False, True])
def test_a_result_may_come_with_only_some_of_the_chunks(bug):
    def stream(chunk, started):
        if started:
            return {"frames": chunk, "first": None}, True
        return {"frames": chunk, "first": chunk[:, int(bug)], "warming up": True}, True

    found = failures(lambda x: {"frames": x, "first": x[:, 0]}, stream, init_state=lambda: False)

    assert found == (["chunked[4]"] if bug else [])
