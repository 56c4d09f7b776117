"""Runs a page's shell commands as a reader would, one after another in one folder."""

import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

from project import PROGRAM
from scripts.servers.process import free_port
from server import wait_until

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_page(page, folder, replacing=None, env=None):
    """Returns each command's output. A server that is started with & gets a free port, and is stopped at the end."""
    script = "".join(blocks(page, "sh"))
    port = free_port()
    for old, new in ({":8470": f":{port}"} | (replacing or {})).items():
        script = script.replace(old, new)
    path = os.pathsep.join([str(PROGRAM.parent), str(ROOT / "build/bin"), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path, "no_proxy": "*", "HOME": str(folder)} | (env or {})}
    outputs = {}
    with ExitStack() as servers:
        for command in filter(None, script.replace("\\\n", "").splitlines()):
            if command.endswith("&"):
                _start(f"exec {command[:-1]} --listen 127.0.0.1:{port}", folder / "server.log", servers, options)
                continue
            run = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=300, **options)
            assert run.returncode == 0, f"{command}\n{run.stdout}{run.stderr}"
            outputs[command] = run.stdout
    return outputs


def _start(command, log, servers, options):
    server = servers.enter_context(
        subprocess.Popen(["bash", "-c", command], stderr=servers.enter_context(log.open("w")), **options)
    )
    servers.callback(server.terminate)
    wait_until(lambda: "listening on" in log.read_text() or server.poll() is not None)
    assert server.poll() is None, log.read_text()
