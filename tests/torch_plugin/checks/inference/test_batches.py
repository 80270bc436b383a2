"""Batches that are no axis of a tensor, a stated layout, and models that sample."""

import pytest
import torch
from torch import nn
from verdicts import layer, verdict

import pytest_torch as pt

SIZES = (3, 5, 2, 4)


def graphs():
    """Rings, with the edges back listed after all the edges forth."""
    graph = torch.arange(len(SIZES)).repeat_interleave(torch.tensor(SIZES))
    nodes = torch.arange(sum(SIZES))
    edges = torch.stack([nodes, torch.cat([each.roll(1) for each in nodes.split(SIZES)])])
    return torch.randn(len(nodes), 6), torch.cat([edges, edges.flip(0)], 1), graph


def graph_network(norm):
    def forward(self, x, edges, graph):
        h = self.norm(self.embed(x))
        h = h.index_add(0, edges[1], h[edges[0]])
        pooled = h.new_zeros(int(graph.max()) + 1, 4).index_add(0, graph, h)
        return h, pooled, (h[edges[0]] * h[edges[1]]).sum(1)

    return layer(forward, embed=nn.Linear(6, 4), norm=layer(lambda self, h: norm(h)))


def test_graphs_are_judged_by_their_nodes_their_edges_and_as_wholes():
    status, tried = verdict("batch_invariance", graph_network(torch.tanh), graphs())

    assert status == "passed"
    assert tried.startswith("output[0], output[1], output[2] for the samples [0], [0, 1], [2, 3]")


@pytest.mark.parametrize("norm", [lambda h: h - h.mean(0), lambda h: h / len(h)])
def test_a_leak_between_graphs_is_located_and_the_guess_is_printed(norm):
    status, message = verdict("batch_invariance", graph_network(norm), graphs())

    assert status == "failed"
    assert "  module: norm (" in message
    assert "  guess: the batch is 4 graphs (if not, state batch_axis)" in message


def test_the_nodes_of_one_graph_are_not_taken_for_samples():
    model = layer(lambda self, x, neighbours: x + x[neighbours].mean(1))
    nodes = torch.arange(9)
    inputs = torch.randn(9, 4), torch.stack([nodes.roll(1), nodes.roll(-1)], 1)

    status, reason = verdict("batch_invariance", model, inputs)

    assert (status, reason.partition(",")[0]) == (
        "not checked",
        "inputs[1] points at rows of inputs[0]",
    )


def detector(prepare):
    def forward(self, images):
        return [{"scores": self.conv(image).mean((1, 2))} for image in prepare(images)]

    return layer(forward, conv=nn.Conv2d(3, 4, 3))


def to_the_widest(images):
    width = max(image.shape[-1] for image in images)
    return [nn.functional.pad(image, (0, width - image.shape[-1])) for image in images]


@pytest.mark.parametrize(
    ("prepare", "expected"),
    [
        (list, "passed"),
        (lambda images: [each / max(i.abs().max() for i in images) for each in images], "failed"),
        (to_the_widest, "not checked"),
    ],
)
def test_a_list_of_images_fails_only_if_their_values_meet(prepare, expected):
    images = [width * torch.randn(3, 8, width) for width in (6, 9, 7)]

    assert verdict("batch_invariance", detector(prepare), (images,))[0] == expected


def test_a_list_of_scales_is_judged_along_its_rows():
    model = layer(lambda self, scales: [each + scales[-1].mean(1, True) for each in scales])

    result = verdict("batch_invariance", model, ([torch.randn(5, 8), torch.randn(5, 4)],))

    assert result == ("passed", "output[0], output[1] for the samples [0], [1, 2, 3, 4], [0, 4]")


def test_split_batch_cuts_graphs_and_lists_by_their_samples():
    x, _, _ = batch = graphs()
    images = [torch.randn(3, 4, width) for width in (4, 5, 6, 7)]

    _, (nodes, edges, graph) = pt.split_batch(batch, 2)
    _, second = pt.split_batch({"images": images, "scale": 2}, 2)

    assert torch.equal(nodes, x[8:])
    assert graph.tolist() == [0, 0, 1, 1, 1, 1]
    assert edges[:, :4].tolist() == [[0, 1, 1, 0], [1, 0, 0, 1]]
    assert second == {"images": images[2:], "scale": 2}


BAGS = """
class Bags(nn.EmbeddingBag):
    def forward(self, words, offsets):
        return super().forward(words, offsets) / SCALE

class TestBags(Base):
    checks = ("contract", "accumulation")

    def make_model(self):
        return Bags(20, 3)

    def make_inputs(self, make_tensor):
        words = make_tensor(11, dtype=torch.long, high=20)
        return words, words.new_tensor([0, 2, 7, 8])

    def loss(self, output, inputs):
        return output.square().mean()

    def unbatch(self, inputs):
        def collate(bags):
            sizes = bags[0].new_tensor([0, *map(len, bags[:-1])])
            return torch.cat(bags), sizes.cumsum(0)

        return inputs[0].tensor_split(inputs[1][1:].tolist()), collate
"""


def test_one_hook_states_any_other_batch_for_the_contract_and_for_training(write, run):
    write(BAGS.replace("SCALE", "2"))
    run("--torch-strict").assert_outcomes(passed=2)

    write(BAGS.replace("SCALE", "len(words)"))
    result = run()

    result.assert_outcomes(failed=2)
    result.stdout.no_fnmatch_line("  guess: *")


def test_a_suite_states_its_layout_once(write, run):
    write("""
        class Recurrent(nn.GRU):
            def forward(self, x):
                return super().forward(x)[0]

        class TestIt(Base):
            checks = ("contract", "output_spec", "export", "accumulation")
            input_layout = {"batch_axis": 1, "time_axis": 0}
            output_spec = TensorSpec((5, "B", 3))

            def make_model(self):
                return Recurrent(6, 3)

            def make_inputs(self, make_tensor):
                return make_tensor(5, 8, 6)

            def loss(self, output, inputs):
                return output.square().mean()
    """)

    result = run("--torch-strict", "-v")

    result.assert_outcomes(passed=4)
    result.stdout.fnmatch_lines(["  causality passed: later steps of x on axis 0*"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("input_layout = {'batch_axes': 1}", "Did you mean 'batch_axis'"),
        ("input_layout = {'time_axis': 0}", "time_axis=0 is the batch axis"),
        ("input_layout = {'time_axis': {'frames': 1}}", "names 'frames', which is not an input"),
        ("expected_failures = {'deterministc': ''}", "Did you mean 'deterministic'"),
        ("expected_failures = {'gpu.deterministic': ''}", "unknown device*'gpu'"),
        ("expected_failures = {'export_parity': ''}", "of the listed checks*'export_parity'"),
    ],
)
def test_a_wrong_setting_is_refused(write, run, setting, message):
    write(f"class TestIt(Base):\n    {setting}")

    result = run()

    assert result.ret != 0
    result.stdout.fnmatch_lines([f"*{message}*"])


def sampler(centre):
    def forward(self, x):
        mean = self.encode(centre(x))
        return mean + torch.randn_like(mean), mean

    return layer(forward, encode=nn.Linear(6, 4))


def test_a_model_that_samples_is_judged_by_its_other_outputs():
    x = torch.randn(8, 6)

    assert verdict("batch_invariance", sampler(torch.tanh), x)[1].startswith("output[1] for")
    assert verdict("dtype_parity", sampler(torch.tanh), x, dtypes=["float64"])[0] == "passed"
    assert verdict("batch_invariance", sampler(lambda x: x - x.mean(0)), x)[0] == "failed"


@pytest.mark.parametrize(("mix", "expected"), [(torch.cumsum, "passed"), (torch.softmax, "failed")])
def test_noise_is_held_fixed_where_the_shapes_stay(mix, expected):
    model = layer(lambda self, x: mix(x, 1) + torch.randn_like(x))
    options = {"causal": True, "batch_axis": 0, "time_axis": 1}

    assert verdict("causality", model, torch.randn(3, 7, 4), **options)[0] == expected
    assert verdict("batch_invariance", model, torch.randn(3, 7, 4))[0] == "not checked"


@pytest.mark.parametrize("step", [0, -1])
def test_time_that_is_mixed_only_through_one_end_is_not_taken_for_the_batch(step):
    model = layer(lambda _, x: x - x[step])

    status, message = verdict("batch_invariance", model, torch.randn(7, 4, 5))

    assert (status, "sequence-first" in message) == ("not checked", True)


def test_a_shared_input_with_as_many_rows_as_the_batch_is_not_cut_with_it():
    model = layer(lambda _, x, codes: torch.cdist(x, codes).amin(1))
    codes = torch.eye(4)

    assert verdict("batch_invariance", model, (2 * codes[[0, 0, 3, 3]], codes))[0] == "passed"


def test_a_batch_size_that_generated_code_spells_out_is_a_fault():
    model = torch.fx.symbolic_trace(lambda x: x.view(4, 6).tanh()).eval()

    with pytest.raises(pt.CheckFailure, match="on a batch of 2 instead of 4"):
        pt.check_inference_contract(model, torch.randn(4, 2, 3), checks=["batch_invariance"])
