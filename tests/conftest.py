import os
import subprocess

import pytest

pytest.register_assert_rewrite("project")

from project import PROGRAM, Project  # noqa: E402


@pytest.fixture(scope="session")
def tilesaw_cli():
    """Runs the program and returns the finished process. `env` adds to the environment."""

    def run(*arguments, cwd=None, env=None):
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300, check=False
        )

    return run


@pytest.fixture
def project(tmp_path, tilesaw_cli):
    return Project(tmp_path, tilesaw_cli)
