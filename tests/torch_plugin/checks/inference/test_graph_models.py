"""Common models that torch's compilers and tracers treat in ways of their own."""

from functools import partial

import pytest
import torch
from torch import nn

import pytest_torch as pt

compile_parity = partial(pt.assert_compile_parity, backend="eager")


class Recurrent(nn.Module):
    def __init__(self, kind, head):
        super().__init__()
        self.rnn, self.head = kind(5, 8, batch_first=True), head(8, 3)

    def forward(self, x):
        return self.head(self.rnn(x)[0][:, -1])


class OffWhenCompiled(nn.Linear):
    def forward(self, h):
        return super().forward(h) + torch.compiler.is_compiling()


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_an_rnn_with_a_head_is_compiled_and_judged(kind, make_tensor, ran):
    x = make_tensor(4, 6, 5)

    compile_parity(Recurrent(kind, nn.Linear).to(x.device).eval(), x)

    assert ran() == ["compile_parity", "second_input"]
    with pytest.raises(pt.CheckFailure, match=r"module: head \(OffWhenCompiled"):
        compile_parity(Recurrent(kind, OffWhenCompiled).to(x.device).eval(), x)


def test_an_rnn_does_not_excuse_a_compiler_that_is_off(make_tensor):
    x = make_tensor(4, 6, 5)

    with pytest.raises(pt.CheckFailure, match="nothing was compiled"):
        compile_parity(Recurrent(nn.GRU, nn.Linear).to(x.device).eval(), x, disable=True)


class Unattached(nn.Linear):
    """Like a LightningModule outside a Trainer, it has a property that raises."""

    @property
    def trainer(self):
        raise RuntimeError("not attached to a Trainer")


def test_a_property_that_raises_does_not_stop_tracing(make_tensor, ran):
    x = make_tensor(4, 5)

    pt.assert_torchscript_parity(Unattached(5, 3).to(x.device).eval(), x)

    assert ran() == ["torchscript_parity", "second_input"]
    with pytest.raises(RuntimeError, match="not attached"):
        _ = Unattached(5, 3).trainer


@pytest.mark.parametrize("mode", ["trace", "script"])
def test_a_lightning_module_passes_torchscript(mode, make_tensor, ran):
    lightning = pytest.importorskip("lightning")

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(5, 3)

        def forward(self, x):
            return self.fc(x)

    x = make_tensor(4, 5)

    pt.assert_torchscript_parity(Classifier().to(x.device).eval(), x, mode=mode)

    assert ran() == ["torchscript_parity", "second_input"]


@pytest.mark.parametrize(
    "check",
    [
        pt.check_inference_contract,
        compile_parity,
        pt.assert_export_parity,
        pt.assert_layout_invariant,
        pt.assert_autocast_parity,
    ],
)
def test_a_dynamic_cache_can_be_an_input(check, make_tensor, ran):
    hf = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    ids = make_tensor(4, 7, dtype=torch.long, high=50)
    model = hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=50, num_hidden_layers=2, **sizes))
    with torch.no_grad():
        cache = model.to(ids.device).eval()(ids[:, :5]).past_key_values

    check(model, {"input_ids": ids[:, 5:], "past_key_values": cache})

    assert ran()
    assert cache.get_seq_length() == 5


class LosesItsLength(nn.Module):
    def forward(self, x):
        return {"y": 2 * x} if torch.compiler.is_compiling() else {"y": 2 * x, "length": 5}


@pytest.mark.parametrize("check", [compile_parity, pt.assert_export_parity])
def test_a_graph_may_not_lose_an_output_that_is_no_tensor(check, make_tensor):
    with pytest.raises(pt.CheckFailure, match=r"missing output\['length'\]"):
        check(LosesItsLength().eval(), make_tensor(4, 5))


class TellsItsDtype(nn.Module):
    def forward(self, x):
        return 2 * x, x.dtype


def test_torchscript_may_give_a_dtype_as_a_number(make_tensor, ran):
    pt.assert_torchscript_parity(TellsItsDtype().eval(), make_tensor(4, 5), mode="script")

    assert ran() == ["torchscript_parity", "second_input"]
