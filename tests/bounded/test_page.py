import re
import shlex

from tests.test_docs import page, run_python_blocks


def test_the_worked_example_runs(run):
    assert run_python_blocks("docs/science.md")["band"].shape == (64, 64)
    commands = re.findall(r"^pcacompress (.*)", page("docs/science.md"), re.MULTILINE)
    assert len(commands) == 7
    for command in commands:
        assert run(*shlex.split(command, comments=True))
