"""What a chunk prints, and what the user hears when it warns or fails."""

import re

import pytest
from r_projects import RECORD, check, chunk

from pytest_r_snapshot.errors import RExecutionError, RWarning
from pytest_r_snapshot.runner import SubprocessRRunner

pytestmark = pytest.mark.real_r

BYTES = {
    'cat("a")': "a",
    'cat("a\\n")': "a",
    'cat("a\\n\\n")': "a\n",
    'cat("\\n")': "",
    'cat("a\\r\\nb\\rc\\r\\n")': "a\nb\nc\n",
    "x <- 1": "",
    "1 + 1\ninvisible(3)\n4; x <- 5": "[1] 2\n[1] 4",
    "NULL": "NULL",
    "": "",
    "quote(x); quote(f(x))": "x\nf(x)",
    "options(digits = 3); on.exit(options(digits = 7)); pi": "[1] 3.14",
    "11:60": " [1] " + " ".join(map(str, range(11, 61))),
    'cat("a\\n"); system("echo b"); cat("c")': "a\nb\nc",
    'message("aside"); cat("a")': "a",
    'if (FALSE) cat("a")\nelse cat("b")': "b",
    'print.x <- function(x) cat("mine"); structure(1, class = "x")': "mine",
    'setClass("A", list(x = "numeric")) -> A; invisible(setMethod("show", "A", \\(object) 1))': "",
    'x <- try(stop("caught"), silent = TRUE); cat("on")': "on",
    'tryCatch(warning("w"), warning = function(w) cat("handled"))': "handled",
    'plot(1); cat(file.exists("Rplots.pdf"))': "FALSE",
    "closeAllConnections(); rm(list = ls(all.names = TRUE)); cat(1)": "1",
    'cat(tools::toTitleCase("tall tale"))': "Tall Tale",
    "cat(unlist(parallel::mclapply(1:2, sqrt, mc.cores = 2)) > 1)": "FALSE TRUE",
    'cat(strrep("x", 200000))': "x" * 200000,
    'cat(length(readLines("stdin")), interactive())': "0 FALSE",
    'cat("\\ufeffa")': "\ufeffa",
    'cat("<<pytest-r-snapshot: end>>\\na")': "<<pytest-r-snapshot: end>>\na",
}


@pytest.mark.parametrize("code", BYTES)
def test_the_bytes_of_a_snapshot(recorder, code):
    recorder.record_text("a", code=code)
    assert recorder.path_for("a").read_bytes() == BYTES[code].encode()


def test_return_ends_the_chunk(recorder):
    assert recorder.read_text("a", code="1; return(2); 3") == "[1] 1\n[1] 2"
    assert recorder.read_value("a", code="1; return(2); 3") == 2


def test_both_runners_give_the_same_bytes(fork_runner):
    state = """
        search(); sort(loadedNamespaces()); ls(all.names = TRUE); names(options()); RNGkind()
        runif(2); Sys.getlocale(); getwd(); nrow(showConnections()); compiler::enableJIT(-1)
        summary(lm(mpg ~ wt, mtcars)); function(x)   x  +  1
    """
    code = "\n".join([state, *BYTES])
    assert fork_runner.run(code) == SubprocessRRunner().run(code)


def test_no_chunk_sees_another(fork_runner, tmp_path):
    state = """
        list(ls(all.names = TRUE), getOption("digits"), search(), sort(loadedNamespaces()), getwd(),
          Sys.getenv("LEAK"), RNGkind(), runif(1), dir(tempdir()), Sys.getlocale(), pi, dev.list())
    """
    before = fork_runner.run(state)
    fork_runner.run(
        f"""
        x <- .y <- 1; options(digits = 3); library(splines); attach(list(pi = 3))
        Sys.setenv(LEAK = "1"); set.seed(9, "Wichmann-Hill"); file.create(tempfile()); pdf(NULL)
        Sys.setlocale("LC_CTYPE", "C"); setwd("{tmp_path}")
        """
    )
    assert fork_runner.run(state) == before


def test_random_numbers_start_from_seed_one_unless_the_chunk_sets_its_own(fork_runner):
    unseeded, one, two = (
        fork_runner.run(f"{s}runif(1)") for s in ("", "set.seed(1);", "set.seed(2);")
    )
    assert unseeded == one != two


@pytest.mark.parametrize(
    "variables", [{"LC_ALL": "C", "TZ": "Asia/Tokyo"}, {"LANG": "POSIX", "LANGUAGE": "de"}]
)
def test_the_callers_locale_and_zone_do_not_count(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    code = """cat(toupper("é"), sort(c("b", "A", "a", "B")), format(.POSIXct(0), "%B %H"),
        tryCatch(no_such, error = conditionMessage))"""
    assert SubprocessRRunner().run(code) == "É A B a b January 00 object 'no_such' not found"


def test_the_env_setting_may_choose_the_zone():
    runner = SubprocessRRunner(env_overrides={"TZ": "Asia/Tokyo"})
    assert runner.run('cat(format(.POSIXct(0), "%H"))') == "09"


def test_a_variable_that_a_test_sets_reaches_r(fork_runner, monkeypatch):
    code = 'cat(Sys.getenv("FROM_TEST", "unset"))'
    assert fork_runner.run(code) == "unset"
    monkeypatch.setenv("FROM_TEST", "set")
    assert fork_runner.run(code) == "set"


def test_a_file_that_a_chunk_leaves_open_is_written(fork_runner, tmp_path):
    fork_runner.run(f'out <- file("{tmp_path}/out", "w"); cat("a", file = out)')
    assert (tmp_path / "out").read_text() == "a"


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        ('x <- 1\n\nstop("boom")', 3, "Error: boom"),
        ("x <- 1\ny <- 2 +* 3\nz", 2, "unexpected '*'"),
        ("x <- 1\nf(", 2, "unexpected end of input"),
        ('1\n"\\q"', 2, "unrecognized escape"),
        ('cat("a")}, {cat("b")', 1, "unexpected '}'"),
        ('f <- function() {\n  1\n  log("a")\n}\nf()', 3, "non-numeric argument"),
        ("for (i in 1) {\n  i\n  stopifnot(i > 1)\n}", 3, "i > 1 is not TRUE"),
        ("1\nlibrary(no.such.package)", 2, "there is no package called"),
        ("1\noptions(warn = 2); as.numeric('x')", 2, "converted from warning"),
        ("f <- function() f()\nf()", 2, "infinite recursion"),
    ],
)
def test_an_error_points_at_the_python_line(recorder, tmp_path, code, line, message):
    (tmp_path / "test_x.py").write_text("\n" * 9 + chunk("a", code))
    with pytest.raises(RExecutionError, match=f"^[^\n]*test_x.py:{10 + line}: R failed") as error:
        recorder.record_text("a")
    assert message in str(error.value)


def test_an_error_in_a_code_argument_points_at_its_line(r_project):
    r_project.write(
        '''
        CODE = """
        x <- 1
        stop("boom")
        """
        def test_a(r_snapshot):
            r_snapshot.read_value("a", code=CODE)
        def test_b(r_snapshot):
            r_snapshot.read_value("b", code="1\\nstop('bang')")
        '''
    )
    r_project.run(RECORD, failed=2).stdout.fnmatch_lines(
        ["E *test_x.py:4: R failed in 'a'.", "E *test_x.py:9: R failed in 'b' (line 2 of code=)."]
    )


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ('stop("boom")', "boom"),
        ("quit(status = 0)", "R ended before the chunk did"),
        ("tools::pskill(Sys.getpid(), tools::SIGKILL)", "R ended before the chunk did"),
        ("sink(tempfile())", "left its output diverted"),
        ('cat("\\xe9")', "not UTF-8"),
    ],
)
def test_a_chunk_that_ends_badly_shows_its_output_and_harms_no_other(recorder, ending, message):
    with pytest.raises(RExecutionError, match=f"(?s){message}.*42042.*aside"):
        recorder.record_text("a", code=f'cat(6 * 7007); message("as", "ide"); {ending}')
    assert not recorder.path_for("a").exists()
    assert recorder.record_text("b", code="cat(1)") == "1"


def test_a_warning_is_not_part_of_the_snapshot(recorder):
    with pytest.warns(RWarning, match="NAs introduced") as caught:
        assert recorder.record_text("a", code='for (i in 1:9) x <- as.numeric("x"); x') == "[1] NA"
    assert len(caught) == 1


@pytest.mark.parametrize("xdist", [[], ["-n1"]])
def test_a_warning_reaches_the_summary_with_its_line(r_project, xdist):
    r_project.write(chunk("a", 'cat(1)\nwarning("careful")'), check("a", "1"))
    result = r_project.run(RECORD, *xdist, passed=1)
    assert re.search(r"test_x.py:3: RWarning: R warned in 'a': careful", result.stdout.str())
