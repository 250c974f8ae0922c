"""The SQLite file: its schema, and transactions that run off the event loop."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from bridge.model.errors import Unavailable

FILE_NAME = "store.sqlite"
SCHEMA_VERSION = 1
_WAL_BYTES = 8 * 1024 * 1024

_SCHEMA = f"""
BEGIN;
CREATE TABLE boards (
    name TEXT PRIMARY KEY,
    selection BLOB,                         -- JSON list of events
    latest BLOB,                            -- JSON, as on the topic
    holder BLOB,                            -- JSON, as in the state
    uid TEXT,                               -- the chip that has this name
    discovered INTEGER NOT NULL DEFAULT 0   -- no config lists it
);
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,             -- the order of acceptance
    board TEXT NOT NULL,
    id TEXT NOT NULL,
    job_group TEXT,
    accepted REAL NOT NULL,                 -- Unix time
    finished INTEGER NOT NULL DEFAULT 0,
    evicted INTEGER NOT NULL DEFAULT 0,     -- its request, result and samples are gone
    wanted INTEGER NOT NULL DEFAULT 0,      -- how often its outcome has been due to go out
    published INTEGER NOT NULL DEFAULT 0,   -- the value of `wanted` when it last did
    status BLOB NOT NULL,                   -- JSON, as on the topic
    request BLOB NOT NULL,                  -- JSON, as on the topic
    UNIQUE (board, id)
);
CREATE INDEX unfinished ON jobs (number) WHERE NOT finished;
CREATE INDEX evictable ON jobs (number) WHERE finished AND NOT evicted;
CREATE INDEX outbox ON jobs (number) WHERE published < wanted;
CREATE TABLE results (
    job INTEGER PRIMARY KEY REFERENCES jobs (number),
    document BLOB NOT NULL,                 -- JSON, as on the topic
    samples BLOB NOT NULL                   -- see sample_blob.py
);
CREATE TABLE telemetry (                    -- only what the broker has yet to take
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    topic TEXT NOT NULL,
    payload BLOB NOT NULL
);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

T = TypeVar("T")


class Database:
    def __init__(self, path: Path, connection: sqlite3.Connection, thread: ThreadPoolExecutor):
        self._path = path
        self._connection = connection
        self._thread = thread

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Transactions run one at a time, in the order asked."""

        def run() -> T:
            try:
                with self._connection:
                    return work(self._connection)
            except sqlite3.Error as error:
                raise _failure(self._path, error) from error

        return await asyncio.wrap_future(self._thread.submit(run))

    async def ping(self) -> None:
        """Returns unless a transaction is stuck."""
        await self.transact(lambda _: None)


@asynccontextmanager
async def open_database(state_dir: Path) -> AsyncIterator[Database]:
    path = state_dir / FILE_NAME
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            "store_failed",
            f"The state directory {state_dir} cannot be made: {error.strerror}. "
            "Name another with --state-dir.",
        ) from None
    with ThreadPoolExecutor(1, "store") as thread:
        try:
            connection = await asyncio.wrap_future(thread.submit(_open, path))
        except sqlite3.Error as error:
            raise _failure(path, error) from error
        try:
            yield Database(path, connection, thread)
        finally:
            thread.submit(connection.close)


def _open(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=0)
    try:
        # Held until we close: a second daemon would take our running jobs for interrupted ones.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise Unavailable(
                "store_too_new",
                f"The store {path} has schema {version}, and this pmu-bridge knows only "
                f"{SCHEMA_VERSION}. Upgrade pmu-bridge, or name another --state-dir.",
            )
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        connection.executescript(_SCHEMA if version == 0 else "BEGIN EXCLUSIVE; COMMIT;")
    except BaseException:
        connection.close()
        raise
    return connection


def _failure(path: Path, error: sqlite3.Error) -> Unavailable:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
        return Unavailable(
            "store_busy",
            f"Another daemon is using {path}. Stop it, or name another --state-dir.",
        )
    return Unavailable(
        "store_failed",
        f"The store {path} cannot be used: {error}. Check the disk's free space and the file's "
        "permissions; if the file is damaged, move it away.",
    )
