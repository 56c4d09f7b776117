"""HTTP requests, for the load generator or for a connection of our own."""

import http.client
import json
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bench.online.processes import HOST
from bench.timing import Failure

ARROW = "application/vnd.apache.arrow.stream"
JSON = "application/json"
JSON_LINES = "application/x-ndjson"


@dataclass(frozen=True)
class Post:
    path: str
    content_type: str
    body: bytes

    def __bytes__(self) -> bytes:
        headers = f"Host: {HOST}\r\nContent-Type: {self.content_type}\r\nContent-Length: {len(self.body)}\r\n"
        return f"POST {self.path} HTTP/1.1\r\n{headers}\r\n".encode() + self.body


def arrow_post(path: str, table: pa.Table | pa.RecordBatch) -> Post:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return Post(path, ARROW, sink.getvalue().to_pybytes())


def json_post(path: str, document: Any) -> Post:
    return Post(path, JSON, json.dumps(document).encode())


class Connection:
    """Kept alive, and for one thread. Any answer but a 200 is a Failure."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=120)

    def send(self, post: Post) -> tuple[bytes, http.client.HTTPMessage]:
        return self._exchange("POST", post.path, post.body, {"Content-Type": post.content_type})

    def get(self, path: str) -> str:
        return self._exchange("GET", path, None, {})[0].decode()

    def close(self) -> None:
        self._connection.close()

    def _exchange(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[bytes, http.client.HTTPMessage]:
        try:
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Failure(f"{method} {path}: {error!r}") from error
        if response.status != 200:
            raise Failure(f"{method} {path}: {response.status} {content[:500]!r}")
        return content, response.headers
