import re
import signal
import subprocess
import sys
from pathlib import Path

README = Path(__file__).parents[2] / "src/python/README.md"


def examples(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.M | re.S)


def test_the_examples_run(q, tmp_path):
    work, post, streams, awaits, test = examples(README)
    (tmp_path / "jobs.py").write_text(work)
    with subprocess.Popen([sys.executable, "jobs.py"], cwd=tmp_path, stdout=-1) as worker:
        try:
            for example in post, streams, awaits:
                exec(example, {"__name__": "__main__"})
        finally:
            worker.send_signal(signal.SIGTERM)
        assert worker.communicate(timeout=30)[0] == b"mailing ann\n" and worker.returncode == 0


def test_the_example_of_a_test_passes(mqd_daemon, capsys, tmp_path, monkeypatch):
    work, *_, test = examples(README)
    (tmp_path / "jobs.py").write_text(work)
    monkeypatch.syspath_prepend(tmp_path)
    exec(test, names := {})
    names["test_the_reminder_comes_after_a_day"](mqd_daemon, capsys)
