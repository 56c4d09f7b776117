"""A user's machine: their own PATH, none of the build's variables, and the commands of docs/install.md."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/install.md").read_text()
# The oldest model that has x86-64-v2, and one that lacks it. Neither has AVX.
OLDEST_PROCESSOR = [os.environ["QEMU"], "-cpu", "Nehalem"]
TOO_OLD_PROCESSOR = [os.environ["QEMU"], "-cpu", "qemu64"]
PROCESSOR_MESSAGE = "tilesaw needs an x86-64-v2 processor"

_OF_THE_BUILD = {"PYTHONPATH", "TZDIR", "MAKEFLAGS", "MAKELEVEL", "LD_LIBRARY_PATH"}
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _OF_THE_BUILD}
ENVIRONMENT |= {"PATH": os.environ["USER_PATH"], "AWS_EC2_METADATA_DISABLED": "true"}


def attempt(*command, cwd=None, **variables):
    return subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False)


def run(*command, **options):
    """Returns what it printed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def run_documented(word, **options):
    """Runs the page's block of commands that has the word."""
    (block,) = (block for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL) if word in block)
    return run("bash", "-euc", block, **options)
