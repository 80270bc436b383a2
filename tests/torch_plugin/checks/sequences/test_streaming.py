"""A sequence in pieces equals one call, by each convention for handing state on."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from verdicts import layer, steps, verdict

from pytest_torch import CheckFailure, OptionError, assert_streaming_equivalent

pytestmark = pytest.mark.usefixtures("torch_seed")


def streaming(model, inputs, **options):
    return verdict("streaming", model, inputs, **options)


def frames():
    return torch.randn(3, 10, 4)


@pytest.mark.parametrize("given", [False, True])
def test_the_state_of_an_lstm_is_found(given):
    state = [(torch.randn(1, 3, 5), torch.randn(1, 3, 5))] * given

    status, message = streaming(nn.LSTM(4, 5, batch_first=True).eval(), (frames(), *state))

    assert (status, message.startswith("hx, as 3 steps")) == ("passed", True)


def test_a_bidirectional_layer_takes_a_state_and_is_not_blamed():
    model = nn.GRU(4, 5, batch_first=True, bidirectional=True).eval()

    assert streaming(model, frames())[0] == "not applicable"


@pytest.mark.parametrize("bug", [False, True])
def test_a_state_that_is_taken_and_dropped(bug):
    def forward(self, x, hidden=None):
        return self.rnn(x, None if bug else hidden)

    status, message = streaming(layer(forward, rnn=nn.GRU(4, 5, batch_first=True)), frames())

    assert status == ("failed" if bug else "passed")
    assert not bug or "module: rnn" in message


def cached(h, cache, keep=None, window=99):
    keys = h if cache is None else torch.cat([cache, h], 1)
    distance = steps(h, keys.shape[1] - h.shape[1])[:, None] - steps(keys)
    allowed = (distance >= 0) & (distance < window)
    allowed = allowed if keep is None else allowed & (keep[:, None] | (distance == 0))
    return F.scaled_dot_product_attention(h, keys, keys, allowed), keys


@pytest.mark.parametrize("bug", [False, True])
def test_a_mask_grows_with_the_cache_and_keeps_its_padding(bug):
    def forward(self, x, attention_mask, past_key_values=None, use_cache=False):
        keep = None if bug and past_key_values is not None else attention_mask.bool()
        h, keys = cached(x, past_key_values, keep)
        return {"h": h, "past_key_values": keys if use_cache else None}

    mask = (torch.arange(10) >= torch.tensor([[0], [2], [5]])).long()

    assert streaming(layer(forward), (frames(), mask))[0] == ("failed" if bug else "passed")


@pytest.mark.parametrize("kept", [3, 2])
def test_a_rolling_cache_that_is_one_step_too_short(kept):
    def forward(self, x, cache=None):
        h, keys = cached(x, cache, window=4)
        return h, keys[:, -kept:]

    assert streaming(layer(forward), frames())[0] == ("passed" if kept == 3 else "failed")


def test_the_caller_may_have_to_say_where_a_piece_starts():
    def forward(self, x, cache=None, start_pos=0):
        return cached(x + steps(x, start_pos)[:, None].sin(), cache)

    assert streaming(layer(forward), frames())[0] == "passed"


def test_a_model_that_takes_only_single_steps_says_so():
    def forward(self, x, cache=None):
        assert cache is None or x.shape[1] == 1
        return cached(x, cache)

    status, message = streaming(layer(forward), frames())

    assert (status, "it refuses pieces of" in message) == ("passed", True)


def test_a_second_output_that_merely_fits_an_optional_input_is_not_blamed():
    def forward(self, x, style=None):
        return x if style is None else x + style[:, None], x.mean(1)

    status, message = streaming(layer(forward), frames())

    assert (status, "causal=True or causal=False" in message) == ("not checked", True)


class Filter(nn.Module):
    """Keeps its own history, and halves the rate."""

    def __init__(self, kept):
        super().__init__()
        self.kept, self.conv = kept, nn.Conv1d(4, 5, 4, stride=2)

    def forward(self, x):
        return self.resume(x, None)[0]

    def resume(self, x, history):
        x = torch.cat([x.new_zeros(len(x), 2, 4) if history is None else history, x], 1)
        return self.conv(x.mT).mT, x[:, self.kept]


def resume(model, inputs, state):
    return model.resume(inputs, state)


def test_the_function_takes_a_step_and_the_pieces():
    x, options = frames(), {"step": resume, "pieces": [4, 2, 4]}
    assert_streaming_equivalent(Filter(slice(-2, None)).eval(), x, **options)

    with pytest.raises(CheckFailure, match=r"(?s)from step 4 on .* module: the model's own"):
        assert_streaming_equivalent(Filter(slice(2)).eval(), x, **options)
    with pytest.raises(OptionError, match="does not cut the example's 10 steps"):
        assert_streaming_equivalent(Filter(slice(2)).eval(), x, step=resume, pieces=[4, 4])
    with pytest.raises(OptionError, match=r"Return \(output, state\)"):
        assert_streaming_equivalent(Filter(slice(2)).eval(), x, step=lambda m, x, state: m(x))


def test_a_strided_model_is_fed_whole_frames_unaided():
    assert_streaming_equivalent(Filter(slice(-2, None)).eval(), frames(), step=resume)

    with pytest.raises(CheckFailure, match=r"pieces of \[2, 4, 4\]"):
        assert_streaming_equivalent(Filter(slice(2)).eval(), frames(), step=resume)


def test_the_function_fails_on_a_model_that_cannot_be_fed():
    with pytest.raises(CheckFailure, match="not checked: the model takes none of its outputs"):
        assert_streaming_equivalent(nn.Linear(4, 2).eval(), frames())


def test_a_suite_gives_its_step_to_the_contract(write, run):
    write("""
        class Recurrent(Base):
            def make_model(self):
                return nn.GRU(4, 5, batch_first=True)

            def make_inputs(self, make_tensor):
                return make_tensor(3, 8, 4)

        class TestRight(Recurrent):
            def step(self, model, inputs, state):
                return model(inputs, state)

        class TestWrong(Recurrent):
            def step(self, model, inputs, state):
                return model(inputs)

        class TestHelperOfTheSameName(Recurrent):
            def step(self, optimizer):
                raise NotImplementedError
    """)

    result = run()

    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*TestWrong*", "inference_contract (streaming): *the step hook*"])


def test_a_piece_may_answer_only_for_its_last_step():
    def step(model, x, state):
        h, state = model(x, state)
        return h[:, -1:], state

    assert streaming(nn.GRU(4, 5, batch_first=True).eval(), frames(), step=step)[0] == "passed"


def test_a_single_step_that_broadcasts_over_the_batch_is_a_fault():
    def forward(self, x, state=None):
        before = F.pad(x, (0, 0, 1, -1))
        if state is not None:
            before = state if x.shape[1] == 1 else torch.cat([state[:, None], x[:, :-1]], 1)
        return x + before, x[:, -1]

    status, message = streaming(layer(forward), frames())

    assert (status, "has shape" in message) == ("failed", True)


def test_labels_that_the_model_shifts_itself_are_not_fed_in_pieces():
    def forward(self, labels, cache=None):
        return cached(F.pad(labels, (0, 0, 1, -1)), cache)

    status, message = streaming(layer(forward), frames())

    assert (status, "as it does labels" in message) == ("not checked", True)


def wrapper(passes_on):
    """Its cache goes through **kwargs, and its one optional parameter is a switch."""

    def forward(self, x, output_hidden_states=None, **kwargs):
        h, state = self.rnn(x, passes_on(kwargs.get("past_key_values")))
        more = {} if output_hidden_states is None else {"hidden_states": h}
        return {"logits": 2 * h, "past_key_values": state, **more}

    return layer(forward, rnn=nn.GRU(4, 4, batch_first=True))


@pytest.mark.parametrize(
    ("passes_on", "expected"),
    [
        (lambda state: state, "passed"),
        (lambda state: state if state is None else state / 2, "failed"),
        (lambda state: None, "not applicable"),
    ],
)
def test_state_goes_only_where_the_model_takes_it(passes_on, expected):
    assert verdict("streaming", wrapper(passes_on), torch.randn(3, 8, 4))[0] == expected
