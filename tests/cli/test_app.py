import sys

import pytest

from tricd_hf import __version__


@pytest.mark.parametrize(
    ("arguments", "cause", "cure"),
    [
        (("ask", "a.mp4"), "question", "tricd ask --help"),
        (("eval", "--out", "run", "--frames", 0), "--frames", "tricd eval --help"),
        (("evaluate",), "evaluate", "tricd --help"),
    ],
)
def test_a_mistake_in_the_flags_takes_two_lines(tricd, arguments, cause, cure):
    outcome = tricd(*arguments)
    first, second = outcome.err.splitlines()
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in first.lower() and cure in second


@pytest.mark.parametrize(("arguments", "code"), [((), 2), (("build",), 2), (("--help",), 0)])
def test_help_is_no_error(tricd, arguments, code):
    outcome = tricd(*arguments)
    assert (outcome.code, outcome.err) == (code, "")
    assert "Usage" in outcome.out


@pytest.mark.parametrize("command", [(), ("ask",), ("build", "generate")])
def test_a_switch_shows_no_value(tricd, command):
    assert "<bool>" not in tricd(*command, "--help").out


def test_a_file_in_a_folder_s_place_is_named(tricd, tmp_path):
    (tmp_path / "mine").write_text("kept")
    outcome = tricd("demo", "--out", tmp_path / "mine")
    assert f"{tmp_path / 'mine'}: a file stands where a folder is needed" in outcome.err


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("x = (", "SyntaxError"),
        ("import plugin_neighbour\nplugin_neighbour.absent", "at line 2: AttributeError"),
    ],
)
def test_a_plugin_imports_its_neighbours_and_its_fault_is_placed(
    tricd, tmp_path, monkeypatch, code, named
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "plugin_neighbour.py").write_text("")
    (tmp_path / "mine.py").write_text(code)
    outcome = tricd("ask", "a.mp4", "What?", "--plugin", tmp_path / "mine.py")
    assert (outcome.code, len(outcome.err.splitlines())) == (1, 2)
    assert "mine.py" in outcome.err and named in outcome.err


def test_train_takes_thinking_like_the_other_commands_with_a_model(tricd):
    assert "--no-thinking" in tricd("train", "--help").out


def test_the_version_is_the_packages(tricd):
    assert tricd("--version").out == f"tricd {__version__}\n"


def test_the_help_names_every_method(tricd):
    pytest.importorskip("torch")
    from tricd_hf.methods.registry import METHODS

    shown = " ".join(tricd("ask", "--help").out.replace("│", " ").split())
    assert all(name.removeprefix("tricd-no") in shown for name in METHODS)


@pytest.mark.parametrize("command", ["ask", "check", "describe", "eval", "serve", "build generate"])
def test_the_commands_that_answer_share_the_flags_of_a_model(tricd, command):
    shown = tricd(*command.split(), "--help").out
    for name in ("--endpoint", "--concurrency", "--sampling", "--search-model", "--thinking"):
        assert name in shown


@pytest.mark.parametrize("command", ["demo", "train", "bench"])
def test_the_commands_that_need_the_weights_take_no_endpoint(tricd, command):
    assert "No such option: --endpoint" in tricd(command, "--endpoint", "http://localhost/v1").err
