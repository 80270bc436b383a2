import pytest
from r_projects import FAKE_R, RECORD, says

from pytest_r_snapshot.errors import RscriptNotFoundError, RSnapshotError
from pytest_r_snapshot.runner import ForkRRunner, SubprocessRRunner

OVERRIDE = """
import pytest
from pytest_r_snapshot import RSnapshotSettings

@pytest.fixture(scope="session")
def r_snapshot_settings():
    return RSnapshotSettings({})
"""
EXPECT = """
def test_settings(r_snapshot_effective_settings, pytestconfig):
    settings, root = r_snapshot_effective_settings, pytestconfig.rootpath
    assert {}
"""


@pytest.mark.parametrize(
    ("field", "option", "text", "value"),
    [
        ("mode", "mode", "auto", "'auto'"),
        ("snapshot_dir", "dir", "a b", "root / 'a b'"),
        ("rscript", "rscript", "/opt/R 4/Rscript", "'/opt/R 4/Rscript'"),
        ("cwd", "cwd", "r", "root / 'r'"),
        ("env", "env", "K=a=b", "{'K': 'a=b'}"),
        ("timeout", "timeout", "1.5", "1.5"),
        ("encoding", "encoding", "latin-1", "'latin-1'"),
        ("runner", "runner", "subprocess", "'subprocess'"),
        ("setup", "setup", "a b.R", "(root / 'a b.R',)"),
        ("files", "files", "data/*.csv", "('data/*.csv',)"),
        ("profile", "profile", "false", "False"),
        ("examples", "examples", "9", "9"),
        ("seed", "seed", "3", "3"),
    ],
)
def test_each_option_as_a_flag_and_in_the_ini_file(project, field, option, text, value):
    project.write(EXPECT.format(f"settings.{field} == {value}"))
    project.run(failed=1)
    project.run(f"--r-snapshot-{option}={text}".replace("-mode", ""), passed=1)
    project.ini(f"r_snapshot_{option} = {text}")
    project.run(passed=1)


def test_layers_merge_field_by_field(project):
    project.ini(
        "r_snapshot_mode = record",
        "r_snapshot_dir = ini",
        "r_snapshot_timeout = 1",
        "r_snapshot_env =\n  A=ini\n  B=ini\n  C=ini",
    )
    fields = "mode='replay', timeout=2, env={'B': 'fixture', 'C': 'fixture'}"
    project.write(OVERRIDE.format(fields), name="conftest.py")
    expected = "('replay', root / 'ini', 3, {'A': 'ini', 'B': 'fixture', 'C': 'flag'})"
    actual = "(settings.mode, settings.snapshot_dir, settings.timeout, settings.env)"
    project.write(EXPECT.format(f"{actual} == {expected}"))
    project.run("--r-snapshot-timeout=3", "--r-snapshot-env=C=flag", passed=1)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--r-snapshot=recrod", "*'recrod'. Choose replay, record, auto, check or propose."),
        ("--r-snapshot-timeout=soon", "*'soon'. Give a number of seconds*"),
        ("--r-snapshot-timeout=0", "*above zero."),
        ("--r-snapshot-env=KEY", "*Write KEY=VALUE."),
        ("--r-snapshot-encoding=utf-9", "*'utf-9'*"),
        ("--r-snapshot-runner=thread", "*Choose fork or subprocess."),
        ("--r-snapshot-examples=0", "*Give a whole number from 1."),
        ("--r-snapshot-profile=maybe", "*Choose true or false."),
    ],
)
def test_a_bad_option_is_a_usage_error(project, flag, message):
    result = project.run(flag)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


def test_a_settings_fixture_of_the_wrong_type_is_explained(project):
    project.write(OVERRIDE.replace("RSnapshotSettings({})", "{}"), says("a", "1"))
    project.run(errors=1).stdout.fnmatch_lines(["E *returned dict. Return an RSnapshotSettings."])


def test_each_folder_gets_its_own_settings(project):
    for folder in ("one", "two"):
        fields = f"snapshot_dir='snaps-{folder}', mode='auto'"
        project.write(OVERRIDE.format(fields), name=f"{folder}/conftest.py")
        project.write(says("a", folder), name=f"{folder}/test_x.py")
    project.run(passed=2)
    assert project.files("snaps-one")["a.txt"] == b"one"
    assert project.files("snaps-two")["a.txt"] == b"two"


def test_an_override_under_another_function_name_counts(r_project):
    renamed = FAKE_R.replace('"session"', '"session", name="r_snapshot_runner"')
    r_project.write(renamed.replace("def r_snapshot_runner", "def fake"), name="conftest.py")
    r_project.write(says("a", "1"))
    r_project.run(RECORD, passed=1)
    assert r_project.runs == 1


def test_the_fixture_serves_classes_and_other_fixtures(r_project):
    r_project.write("1", name=r_project.snapshot("a.txt"))
    r_project.write(
        """
        import pytest

        class TestA:
            @pytest.fixture
            def r_snapshot(self, tmp_path, r_snapshot):
                return r_snapshot.read_text("a")

            def test_a(self, r_snapshot):
                assert r_snapshot == "1"

            def test_late(self, request):
                assert request.getfixturevalue("r_snapshot") == "1"
        """
    )
    r_project.run(passed=2)


def test_a_modules_runner_serves_that_module_alone(r_project):
    r_project.write(says("a", "1"), name="test_a.py")
    r_project.write(says("b", "2"), FAKE_R, name="test_b.py")
    r_project.write(says("c", "3"), name="test_c.py")
    result = r_project.run(RECORD, "--r-snapshot-rscript=no-such-r", passed=1, failed=2)
    assert result.stdout.str().count("RscriptNotFoundError: Rscript executable not found") >= 2
    assert r_project.files().keys() == {"b.txt", "b.txt.r-meta"}


@pytest.mark.parametrize("place", ["conftest.py", "test_x.py"])
def test_an_override_may_have_parameters(r_project, place):
    override = OVERRIDE.format("snapshot_dir=request.param, mode='auto'")
    override = override.replace('"session"', '"session", params=["r3", "r4"]')
    override = FAKE_R + override.replace("settings():", "settings(request):")
    r_project.write(says("a", "1"))
    r_project.write(says("a", "1") * (place == "test_x.py"), override, name=place)
    r_project.run(passed=2)
    assert r_project.files("r3")["a.txt"] == r_project.files("r4")["a.txt"] == b"1"


@pytest.mark.parametrize(
    ("args", "runner"),
    [([], "ForkRRunner"), (["--r-snapshot-runner=subprocess"], "SubprocessRRunner")],
)
def test_the_runner_follows_the_setting(r_project, args, runner):
    r_project.write(
        f"""
        def test_runner(r_snapshot_runner):
            assert type(r_snapshot_runner).__name__ == "{runner}"
        """
    )
    r_project.run(*args, passed=1)


@pytest.mark.parametrize("runner", [ForkRRunner, SubprocessRRunner])
def test_a_missing_r_says_what_to_install(runner, tmp_path):
    without_r = runner(env_overrides={"PATH": str(tmp_path)})
    with pytest.raises(RscriptNotFoundError, match=r"replay does not.*r-base.*r-snapshot-rscript"):
        without_r.run("1")


@pytest.mark.parametrize("runner", [ForkRRunner, SubprocessRRunner])
def test_a_missing_working_directory_is_not_blamed_on_r(runner, tmp_path):
    with pytest.raises(RSnapshotError, match=r"working directory.*nowhere, does not exist"):
        runner(cwd=tmp_path / "nowhere").run("1")


@pytest.mark.parametrize("runner", [ForkRRunner, SubprocessRRunner])
def test_an_r_that_cannot_start_shows_its_complaint(runner, tmp_path):
    broken = tmp_path / "Rscript"
    broken.write_text("#!/bin/sh\necho 'libR.so is missing' >&2\nexit 127\n")
    broken.chmod(0o755)
    with pytest.raises(RSnapshotError, match=r"libR\.so is missing"):
        runner(rscript=str(broken)).run("1")
