import subprocess
import sys

from tests.stored_runs import make_questions, make_usual_run


def test_one_run_rewrites_its_own_report(tricd, tmp_path):
    run = make_usual_run(tmp_path / "run").path
    validation = make_usual_run(tmp_path / "validation", make_questions(prefix="w")).path
    assert "cross-fitted" in tricd("report", run).out
    result = tricd("report", run, "--validation", validation, "--json").json
    assert result["runs"][0]["controls"]["label offsets"]["fitted"] == "validation"
    assert "fitted on validation" in (page := (run / "report.html").read_text())
    assert str(tmp_path) not in page


def test_several_models_share_a_table_and_a_page(tricd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = make_usual_run(tmp_path / "a", model="lab/small").path
    large = make_usual_run(tmp_path / "b", model="lab/large", frames=8).path
    out = tricd("report", small, large).out
    assert "small + tricd" in out and "large + tricd" in out
    assert "differ in frames" in out and "not on the same questions" not in out
    assert "large + tricd" in (tmp_path / "comparison.html").read_text()

    other = make_usual_run(tmp_path / "c", make_questions(prefix="w"), model="lab/large").path
    out = tricd("report", large, other).out
    assert "not on the same questions" in out and f"{other} + tricd" in out
    runs = tricd("report", small, large, "--validation", other, "--json").json["runs"]
    fitted = [run["controls"]["label offsets"]["fitted"] for run in runs]
    assert fitted == ["cross-fitted", "validation"]
    assert "another model" in tricd("report", small, "--validation", other).err
    twice = tricd("report", large, "--validation", other, "--validation", large)
    assert "one --validation for each model" in twice.err


def test_a_users_file_is_not_overwritten_unasked(tricd, tmp_path):
    run, page = make_usual_run(tmp_path / "run", make_questions(2)).path, tmp_path / "mine.html"
    page.write_text("mine")
    assert "--overwrite" in tricd("report", run, "--out", page).err
    assert page.read_text() == "mine"
    assert tricd("report", run, "--out", page, "--overwrite").code == 0
    assert "TriCD report" in page.read_text()


def test_a_folder_that_is_no_run_is_named(tricd, tmp_path):
    outcome = tricd("report", tmp_path)
    assert outcome.code == 1 and "run.json. Give a folder" in outcome.err


def test_reports_load_no_model_and_no_video_library(tmp_path):
    run = make_usual_run(tmp_path / "run", make_questions(2)).path
    script = (
        "import sys; from tricd_hf.cli.app import app\n"
        "for name in ('report', 'sweep'): app([name, sys.argv[1]], standalone_mode=False)\n"
        "assert not {'torch', 'transformers', 'av', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, run], check=True, capture_output=True)
    assert (run / "report.html").is_file()
