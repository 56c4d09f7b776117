"""Valkey, holding precomputed vectors of doubles."""

import shutil
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from bench.online.processes import HOST, free_port, running
from bench.timing import Failure

KEY = b"%07d"


def _program(name: str) -> str:
    """Beside this Python, as in build/env, or else on the path."""
    if path := shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name):
        return path
    raise Failure(f"{name} is missing")


@contextmanager
def valkey(folder: Path) -> Iterator[int]:
    """Gives the port of an empty server that saves nothing."""
    port = free_port()
    command = [_program("valkey-server"), "--bind", HOST, "--port", str(port), "--save", "", "--dir", str(folder)]
    with running(command, folder / "valkey.log", "Ready to accept connections"):
        yield port


def vectors(features: pl.DataFrame) -> list[bytes]:
    """Each row as doubles, with NaN for null."""
    matrix = features.cast(pl.Float64).fill_null(np.nan).to_numpy(order="c")
    return [row.tobytes() for row in matrix]


def store(port: int, keys: Iterable[int], values: Iterable[bytes]) -> None:
    commands = b"".join(_array([b"SET", KEY % key, value]) for key, value in zip(keys, values, strict=True))
    command = [_program("valkey-cli"), "-h", HOST, "-p", str(port), "--pipe"]
    done = subprocess.run(command, input=commands, capture_output=True)
    if done.returncode:
        raise Failure(f"loading Valkey failed: {done.stdout!r} {done.stderr!r}")


def mget(keys: Iterable[int]) -> bytes:
    return _array([b"MGET", *(KEY % key for key in keys)])


def require_reply(port: int, request: bytes, values: Sequence[bytes]) -> int:
    """Returns the reply's size."""
    expected = _array(values)
    with socket.create_connection((HOST, port)) as connection, connection.makefile("rb") as replies:
        connection.sendall(request + _array([b"QUIT"]))
        if replies.read() != expected + b"+OK\r\n":
            raise Failure("Valkey's vectors differ from tilesaw's")
    return len(expected)


def _array(strings: Sequence[bytes]) -> bytes:
    return b"*%d\r\n%b" % (len(strings), b"".join(b"$%d\r\n%b\r\n" % (len(each), each) for each in strings))
