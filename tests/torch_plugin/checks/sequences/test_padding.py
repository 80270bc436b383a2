"""Padding in each of its forms and on each side."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import rnn
from verdicts import attend, layer, steps, verdict

pytestmark = pytest.mark.usefixtures("torch_seed")
LENGTH = 9
LOWEST = torch.finfo(torch.float32).min


def padding(model, inputs, **options):
    return verdict("padding_invariance", model, inputs, **options)


def keeps(*lengths, length=LENGTH):
    return torch.arange(length) < torch.tensor(lengths)[:, None]


def tokens(length=LENGTH):
    return torch.randint(1, 30, (3, length))


def pooled(h, keep):
    return h.where(keep[..., None], 0).sum(1) / keep.sum(1, keepdim=True)


def additive(shown, fill):
    return torch.zeros(shown.shape).masked_fill(~shown, fill)


def square(keep):
    return keep[:, None, None].expand(-1, 1, keep.shape[1], -1)


FORMS = {
    "additive": ("attention_mask", lambda k: additive(k, -1e4), lambda m: m == 0),
    "infinite": ("key_padding_mask", lambda k: additive(k, -torch.inf), lambda m: m > -1),
    "broadcast": ("mask", lambda k: additive(k, LOWEST)[:, None, None], lambda m: m[:, 0, 0] > -1),
    "4-D": ("attn_mask", square, lambda m: m[:, 0].all(1)),
    "4-D, inverted": ("attention_mask", lambda k: ~square(k), lambda m: ~m[:, 0].any(1)),
    "4-D, additive": (
        "mask",
        lambda k: additive(square(k), LOWEST),
        lambda m: m[:, 0].amin(1) > -1,
    ),
    "column": ("x_mask", lambda k: k[..., None].float(), lambda m: m[..., 0] > 0),
    "lengths": ("x_lens", lambda k: k.sum(1), None),
}


@pytest.mark.parametrize("lengths", [(9, 9, 9), (9, 5, 7)], ids=["unpadded", "padded"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_mask_is_read_and_written(form, lengths):
    name, write, read = FORMS[form]

    def model(reduce):
        def forward(self, x, **marks):
            keep = read(marks[name]) if read else steps(x) < marks[name][:, None]
            return self.pool(self.embed(x), keep)

        return layer(forward, embed=nn.Linear(4, 6), pool=layer(lambda _, h, k: reduce(h, k)))

    inputs = {"x": torch.randn(3, LENGTH, 4), name: write(keeps(*lengths))}

    assert padding(model(pooled), inputs)[0] == "passed"
    status, message = padding(model(lambda h, keep: h.mean(1)), inputs)
    assert (status, "module: pool" in message) == ("failed", True)


@pytest.mark.parametrize("bug", [False, True])
def test_a_causal_4d_mask_keeps_its_triangle(bug):
    def forward(self, input_ids, attention_mask):
        triangle = steps(input_ids) <= steps(input_ids)[:, None]
        return attend(self.embed(input_ids)[:, None], triangle if bug else attention_mask)[:, 0]

    mask = additive(square(keeps(9, 6, 9)).tril(), LOWEST)
    status, message = padding(layer(forward, embed=nn.Embedding(30, 6)), (tokens(), mask))

    assert status == ("failed" if bug else "passed")
    assert "on the left" in message


@pytest.mark.parametrize("bug", [False, True])
def test_lengths_beside_channels_first_audio_with_a_stride(bug):
    def forward(self, audio, lengths):
        keep = torch.arange(audio.shape[2]) < lengths[:, None]
        return self.down(audio if bug else audio * keep[:, None]), (lengths + 1) // 2

    model = layer(forward, down=nn.Conv1d(2, 5, 3, stride=2, padding=1))
    status, message = padding(model, (torch.randn(3, 2, 20), torch.tensor([20, 13, 8])))

    assert status == ("failed" if bug else "passed")
    assert not bug or "module: down" in message


@pytest.mark.parametrize("bug", [False, True])
@pytest.mark.parametrize("targets", [5, LENGTH])
def test_the_mask_of_cross_attention(bug, targets):
    def forward(self, tgt, memory, memory_key_padding_mask):
        mask = None if bug else memory_key_padding_mask
        return self.cross(tgt, memory, memory, key_padding_mask=mask, need_weights=False)[0]

    model = layer(forward, cross=nn.MultiheadAttention(4, 2, batch_first=True))
    inputs = torch.randn(3, targets, 4), torch.randn(3, LENGTH, 4), ~keeps(9, 9, 9)

    assert padding(model, inputs)[0] == ("failed" if bug else "passed")


@pytest.mark.parametrize("bug", [False, True])
def test_a_mask_with_no_telling_name_is_known_by_the_blanks_under_it(bug):
    def forward(self, words, extra):
        return self.embed(words).mean(1) if bug else pooled(self.embed(words), extra)

    keep = keeps(9, 4, 6)
    status, _ = padding(layer(forward, embed=nn.Embedding(30, 6)), (tokens() * keep, keep))

    assert status == ("failed" if bug else "passed")


def test_segments_and_a_loss_mask_are_not_taken_for_padding():
    def forward(self, input_ids, token_type_ids, loss_mask):
        return attend(self.embed(input_ids) + self.embed(token_type_ids))

    inputs = tokens(), (~keeps(9, 4, 6)).long(), keeps(9, 4, 6)
    status, message = padding(layer(forward, embed=nn.Embedding(30, 6)), inputs)

    assert status == "not checked"
    assert "padding_mask='loss_mask', or padding_mask=False" in message


def reader(read, **parts):
    def forward(self, input_ids, attention_mask):
        return read(self, self.embed(input_ids), attention_mask.bool())

    return layer(forward, embed=nn.Embedding(30, 6), place=nn.Embedding(30, 6), **parts)


def packed(self, h, keep):
    sequences = rnn.pack_padded_sequence(h, keep.sum(1), batch_first=True)
    h = rnn.pad_packed_sequence(self.rnn(sequences)[0], True, total_length=h.shape[1])[0]
    return pooled(h, keep)


def two_causal_layers(self, h, keep):
    hidden = ~(keep[:, None] & (steps(h) <= steps(h)[:, None]))
    for _ in range(2):
        h = (h @ h.mT).masked_fill(hidden, -torch.inf).softmax(-1) @ h
    return h


LEFT = {
    "absolute positions": (
        lambda m, h, k: pooled(attend(h + m.place(steps(h)), k[:, None]), k),
        "",
    ),
    "class token": (lambda m, h, k: attend(h, k[:, None])[:, 0], "the outermost position"),
    "packs": (packed, "it packs its sequences"),
    "counts": (lambda m, h, k: pooled(h, steps(h) < k.sum(1, keepdim=True)), "only as lengths"),
    "derived positions": (
        lambda m, h, k: pooled(attend(h + m.place(k.cumsum(1)), k[:, None]), k),
        "on the left and each sample alone",
    ),
}
WRONG_ON_THE_LEFT = {
    "last by count": lambda m, h, k: attend(h, k[:, None])[torch.arange(len(h)), k.sum(1) - 1],
    "causal without the mask": lambda m, h, k: attend(h, steps(h) <= steps(h)[:, None]),
    "NaN spreads": two_causal_layers,
    "positions count twice": lambda m, h, k: h + m.place(steps(h) + (~k).cumsum(1)),
}


@pytest.mark.parametrize("kind", LEFT)
def test_a_model_for_right_padding_is_not_blamed_for_the_left(kind):
    read, says = LEFT[kind]
    model = reader(read, rnn=nn.GRU(6, 6, batch_first=True))

    status, message = padding(model, (tokens(), keeps(9, 7, 5).long()))

    assert (status, says in message) == ("passed", True)


@pytest.mark.parametrize("kind", WRONG_ON_THE_LEFT)
def test_a_fault_on_the_left_is_found_until_the_side_is_declared(kind):
    model, inputs = reader(WRONG_ON_THE_LEFT[kind]), (tokens(), keeps(9, 7, 5).long())

    status, message = padding(model, inputs)

    assert status == "failed"
    assert "left" in message.splitlines()[0]
    assert "padding_side='right'" in message
    assert padding(model, inputs, padding_side="right")[0] == "passed"


def test_a_left_padded_example_may_be_read_at_its_last_position():
    model = reader(lambda m, h, k: attend(h, k[:, None])[:, -1])

    assert padding(model, (tokens(), keeps(9, 7, 5).flip(1).long()))[0] == "passed"
    assert padding(model, (tokens(), keeps(9, 7, 5).long()))[0] == "failed"


@pytest.mark.parametrize("bug", [False, True])
def test_positions_are_given_to_a_model_that_takes_them(bug):
    def forward(self, input_ids, attention_mask, position_ids=None):
        given = steps(input_ids) if position_ids is None else position_ids
        h = self.embed(input_ids) + self.embed(given)
        return h + self.embed(steps(input_ids) if bug else given).flip(-1)

    status, _ = padding(layer(forward, embed=nn.Embedding(30, 6)), (tokens(), keeps(9, 9, 9)))

    assert status == ("failed" if bug else "passed")


@pytest.mark.parametrize("padding_idx", [0, None])
def test_a_sum_may_rely_on_the_zero_vector_of_the_padding_token(padding_idx):
    def forward(self, input_ids, attention_mask):
        return self.embed(input_ids).sum(1) / attention_mask.sum(1, keepdim=True)

    model, keep = layer(forward, embed=nn.Embedding(30, 6, padding_idx)), keeps(9, 4, 6)

    status, _ = padding(model, (tokens() * keep, keep.long()))

    assert status == ("failed" if padding_idx is None else "passed")


@pytest.mark.parametrize("taken_back", [False, True])
def test_only_an_output_that_the_model_takes_back_counts_as_state(taken_back):
    def returns(self, x, lengths):
        return self.rnn(x)[0], self.rnn(x)[1]

    def takes(self, x, lengths, state=None):
        return self.rnn(x, state)

    model = layer(takes if taken_back else returns, rnn=nn.GRU(4, 6, batch_first=True))
    status, _ = padding(model, (torch.randn(3, LENGTH, 4), torch.tensor([9, 4, 6])))

    assert status == ("passed" if taken_back else "failed")


def test_a_norm_over_time_is_blamed_behind_a_strided_convolution():
    def forward(self, input_values, attention_mask):
        return F.gelu(self.norm(self.conv(input_values[:, None])))

    model = layer(forward, conv=nn.Conv1d(1, 4, 10, 5), norm=nn.GroupNorm(4, 4))
    status, message = padding(model, (torch.randn(3, 200), torch.ones(3, 200, dtype=torch.long)))

    assert (status, "module: norm (GroupNorm" in message) == ("failed", True)


def test_a_declared_padding_token_that_no_table_looks_up_is_itself_changed():
    def forward(self, input_ids, attention_mask):
        return self.vectors[input_ids].cumsum(1)

    model = layer(forward, vectors=torch.randn(30, 6), config=SimpleNamespace(pad_token_id=0))

    assert padding(model, (tokens(), keeps(9, 9, 9)))[0] == "failed"


def test_a_leak_is_located_in_features_that_are_as_many_as_steps():
    def forward(self, x, attention_mask):
        return self.head(self.pool(self.stem(x)))

    pool = layer(lambda _, h: F.pad(h.mean(1), (2, 0)))
    model = layer(forward, stem=nn.Linear(3, 2), pool=pool, head=nn.Linear(4, 2))

    assert "module: pool" in padding(model, (torch.randn(4, 4, 3), torch.ones(4, 4)))[1]
