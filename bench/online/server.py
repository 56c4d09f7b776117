"""`tilesaw serve` or `run`, and what we ask of it."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from bench.online.deployment import Answer, as_answer
from bench.online.processes import HOST, running
from bench.online.project import Project
from bench.online.wire import ARROW, Connection, Post
from bench.timing import Failure


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def read(self, post: Post) -> tuple[Answer, datetime]:
        """The features, and the time that they were read at."""
        with closing(Connection(self.port)) as connection:
            body, headers = connection.send(post)
        if post.content_type == ARROW:
            return as_answer(pa.ipc.open_stream(body).read_all()), datetime.fromisoformat(headers["Tilesaw-At"])
        document = json.loads(body)
        return document["features"], datetime.fromisoformat(document["at"])

    def require_all_available(self) -> None:
        """An answer with unavailable features is a 200, so the load generator cannot tell."""
        with closing(Connection(self.port)) as connection:
            metrics = connection.get("/metrics")
        counts = re.findall(r"^tilesaw_unavailable_values_total\S* (\S+)", metrics, re.MULTILINE)
        if total := sum(map(float, counts)):
            raise Failure(f"{total:.0f} served values were unavailable")


@contextmanager
def serving(project: Project, verb: str = "serve", *options: str) -> Iterator[Server]:
    command = project.command(verb, "--listen", f"{HOST}:0", *options)
    with running(command, project.folder / f"{verb}.log", r"listening on http://[\d.]+:(\d+)\s") as (pid, match):
        yield Server(pid, int(match[1]))
