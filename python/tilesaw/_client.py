"""The online store, over HTTP."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from uuid import uuid4

from . import _frames
from ._native import DataError, DefinitionError, Error, Table
from ._online import Ingested, Online

_ARROW = "application/vnd.apache.arrow.stream"
_JSON = "application/json"
_ERRORS: dict[int, type[Error]] = {400: DataError, 404: DefinitionError, 409: DataError}

Headers = dict[str, str | bytes]


class Client(Online):
    """Talks to `tilesaw serve`, through no proxy. `write_key` defaults to `key`, and `timeout` is in seconds."""

    def __init__(
        self, url: str, *, key: str | None = None, write_key: str | None = None, timeout: float | None = 30
    ) -> None:
        self._connections = _Connections(url, timeout)
        self._read_headers = {"Content-Type": _ARROW, "Accept": _ARROW, **_authorization(key)}
        self._write_headers = _authorization(write_key or key)

    def close(self) -> None:
        self._connections.close()

    def _explain(self, service: str, question: bytes) -> str | bytes:
        headers = {**self._read_headers, "Content-Type": _JSON, "Accept": _JSON}
        return self._post(_with_service("/v1/explain", service), question, headers)

    def _rows_of(self, frame: Any) -> Any:
        return _frames.readable_columns(frame)  # Only the server knows which it needs.

    def _get(self, rows: Any, service: str, at: str, leading_edge: str) -> Any:
        import pyarrow as pa

        path = _with_service("/v1/features", service)
        if query := {name: value for name, value in (("at", at), ("leading_edge", leading_edge)) if value}:
            path += f"?{urlencode(query)}"
        return pa.ipc.open_stream(self._post(path, _serialized(rows), self._read_headers)).read_all()

    def _ingest(self, source: str, events: Table | bytes, idempotency_key: str) -> Ingested:
        body, kind = (events, _JSON) if isinstance(events, bytes) else (_serialized(events), _ARROW)
        # There is always a key, so that the request can be sent again.
        key = (idempotency_key or uuid4().hex).encode()
        headers = {**self._write_headers, "Content-Type": kind, "Idempotency-Key": key}
        answer = json.loads(self._post(f"/v1/events/{quote(source, safe='')}", body, headers))
        ingested = Ingested(*(answer[name] for name in Ingested._fields))
        return ingested if idempotency_key else ingested._replace(replayed=False)

    def _post(self, path: str, body: bytes, headers: Headers) -> bytes:
        status, answer = self._connections.post(path, body, headers)
        if status == 200:
            return answer
        try:
            message = json.loads(answer)["message"]
        except (ValueError, LookupError, TypeError):  # From a proxy, perhaps.
            message = answer[:200].decode(errors="replace")
        raise _ERRORS[status](message) if status in _ERRORS else Error(f"HTTP {status}: {message}")


class _Connections:
    """Keeps connections alive between requests, each of which must be safe to repeat."""

    def __init__(self, url: str, timeout: float | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username is not None:
            raise DefinitionError("the URL must be like http://HOST:PORT")
        self._kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._address = parts.netloc
        self._prefix = parts.path.rstrip("/")
        self._timeout = timeout
        self._is_closed = False
        # By process, since one that is forked must not read its parent's answers.
        self._idle: dict[int, list[HTTPConnection]] = {}

    def post(self, path: str, body: bytes, headers: Headers) -> tuple[int, bytes]:
        if self._is_closed:
            raise Error("the client is closed")
        try:
            # There may be no idle connection, or the server may have closed it.
            with suppress(IndexError, ConnectionError):
                return self._exchange(self._own_idle().pop(), path, body, headers)
            return self._exchange(self._kind(self._address, timeout=self._timeout), path, body, headers)
        except (OSError, HTTPException) as error:
            raise Error(f"no answer from {self._address}: {error}") from error

    def close(self) -> None:
        self._is_closed = True
        with suppress(IndexError):
            while True:
                self._own_idle().pop().close()

    def _own_idle(self) -> list[HTTPConnection]:
        return self._idle.setdefault(os.getpid(), [])

    def _exchange(self, connection: HTTPConnection, path: str, body: bytes, headers: Headers) -> tuple[int, bytes]:
        try:
            with suppress(BrokenPipeError, ConnectionResetError):  # A refusal may come before the body is sent.
                connection.request("POST", self._prefix + path, body, headers)
            response = connection.getresponse()
            answer = response.read()
        except BaseException:
            connection.close()
            raise
        self._own_idle().append(connection)
        if self._is_closed:
            self.close()
        return response.status, answer


def _with_service(path: str, service: str) -> str:
    return f"{path}/{quote(service, safe='')}" if service else path


def _authorization(key: str | None) -> Headers:
    return {"Authorization": f"Bearer {key.strip()}"} if key else {}


def _without_views(kind: Any) -> Any:
    """A slice of a view column, as Polars has for text, would be sent with the text of the rows that it left out."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(kind.value_field.with_type(_without_views(kind.value_type)))
    return pa.large_string() if kind == pa.string_view() else pa.large_binary() if kind == pa.binary_view() else kind


def _serialized(table: Any) -> bytes:
    import pyarrow as pa

    rows, sink = pa.RecordBatchReader.from_stream(table).read_all(), pa.BufferOutputStream()
    schema = pa.schema(_without_views(pa.struct(rows.schema)))
    with pa.ipc.new_stream(sink, schema) as writer:
        writer.write_table(rows if schema == rows.schema else rows.cast(schema))
    return bytes(sink.getvalue())
