"""--torch-device=standin finds mixed devices without a GPU. It gets a process of its own."""

SUITES = """
class Positions(nn.Linear):
    def forward(self, x):
        return super().forward(x) + torch.arange(3, device=x.device if self.careful else None)

class TestRight(Base):
    checks = ("contract", "checkpoint", "training", "resume", "torchscript")
    careful = True

    def make_model(self):
        model = nn.Sequential(nn.Dropout(0.1), Positions(6, 3))
        model[1].careful = self.careful
        return model

class TestMixed(TestRight):
    checks = ("contract",)
    careful = False

class TestUnbatchedImage(Base):
    def make_model(self):
        return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU())

    def make_inputs(self, make_tensor):
        return make_tensor(3, 8, 8)

class TestSparse(Base):
    def make_inputs(self, make_tensor):
        return make_tensor(4, 6).to_sparse()
"""


def test_it_refuses_what_cuda_refuses_and_blames_no_model_for_its_own_limits(write, pytester):
    write(SUITES)

    result = pytester.runpytest_subprocess("--torch-device=standin", "-rs")

    result.assert_outcomes(passed=8, failed=1, skipped=2)
    result.stdout.fnmatch_lines(
        ["*: the model raised *two devices, standin:0 and cpu*", "  module: 1 (*"]
    )
    result.stdout.fnmatch_lines_random(["SKIP*needs a real device", "SKIP*has no sparse tensors"])
