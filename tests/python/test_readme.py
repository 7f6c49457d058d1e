import re
import sys
from pathlib import Path
from subprocess import PIPE, Popen

README = Path(__file__).parents[2] / "src/python/README.md"


def examples(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.M | re.S)


def test_the_examples_run(q, tmp_path):
    work, *posters, _ = examples(README)
    (tmp_path / "jobs.py").write_text(work)
    with Popen([sys.executable, "jobs.py"], cwd=tmp_path, stdout=PIPE) as worker:
        try:
            for example in posters:
                exec(example, {"__name__": "__main__"})
        finally:
            worker.terminate()
        assert worker.communicate(timeout=30)[0] == b"mailing ann\n" and worker.returncode == 0


def test_the_example_of_a_test_passes(mqd_daemon, capsys, tmp_path, monkeypatch):
    work, *_, test = examples(README)
    (tmp_path / "jobs.py").write_text(work)
    monkeypatch.syspath_prepend(tmp_path)
    exec(test, names := {})
    names["test_the_reminder_comes_after_a_day"](mqd_daemon, capsys)


def test_the_example_of_the_main_readme_runs(mqd_daemon):
    [example] = examples(README.parents[2] / "README.md")
    with Popen([sys.executable, "-c", example], stdout=PIPE) as program:
        try:
            assert program.stdout.readline() == b"mailing ann\n"
        finally:
            program.terminate()
    assert program.returncode == 0
