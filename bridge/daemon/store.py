"""What the daemon remembers: jobs, results, samples, selections and what is yet to be published."""

from sqlite3 import Connection
from typing import Any, NamedTuple

from msgspec import json
from msgspec.structs import replace

from bridge.conclude import Measurement
from bridge.daemon.database import Database
from bridge.daemon.eviction import make_room, require_room
from bridge.daemon.evidence import Proven
from bridge.daemon.sample_blob import pack_samples, unpack_samples
from bridge.daemon.telemetry_outbox import TelemetryOutbox
from bridge.model.commands import COMMANDS, Job
from bridge.model.result import Result
from bridge.model.samples import Samples
from bridge.model.status import Holder, JobStatus, Latest

_JOB = "board = ? AND id = ?"
_SET_HOLDER = "UPDATE boards SET holder = ? WHERE name = ?"
_NUMBER = f"(SELECT number FROM jobs WHERE {_JOB})"


class StoredJob(NamedTuple):
    job: Job | None  # None once it has been evicted
    status: JobStatus
    accepted: float


class Unpublished(NamedTuple):
    board: str
    status: JobStatus
    wanted: int  # above 1, it is a replay


def latest_of(result: Result) -> Latest:
    return Latest(**{field: getattr(result, field) for field in Latest.__struct_fields__})


def _status(encoded: bytes, evicted: int) -> JobStatus:
    status = json.decode(encoded, type=JobStatus)
    return replace(status, evicted=True, result=None) if evicted else status


class Store:
    """A call that returns has been committed. One that cannot be raises Unavailable."""

    def __init__(self, database: Database, cap_bytes: int) -> None:
        self._database = database
        self._cap_bytes = cap_bytes
        self.telemetry = TelemetryOutbox(database)

    async def accept(self, board: str, job: Job, status: JobStatus, accepted: float) -> None:
        def work(db: Connection) -> None:
            require_room(db, self._cap_bytes)
            db.execute(
                "INSERT INTO jobs (board, id, job_group, accepted, status, request) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (board, status.id, job.group, accepted, json.encode(status), json.encode(job)),
            )

        await self._database.transact(work)

    async def start(self, board: str, status: JobStatus) -> None:
        await self._execute(
            f"UPDATE jobs SET status = ? WHERE {_JOB}", json.encode(status), board, status.id
        )

    async def finish(self, board: str, outcome: JobStatus, measurement: Measurement | None) -> None:
        """Stores the outcome with all that follows from it, and puts it in the outbox."""

        def work(db: Connection) -> None:
            changed = db.execute(
                f"UPDATE jobs SET status = ?, finished = 1, wanted = 1 WHERE {_JOB} "
                "AND NOT finished",
                (json.encode(outcome), board, outcome.id),
            )
            if not changed.rowcount:
                return
            db.execute("INSERT OR IGNORE INTO boards (name) VALUES (?)", (board,))
            if outcome.selection is not None:
                selection = json.encode(outcome.selection)
                db.execute("UPDATE boards SET selection = ? WHERE name = ?", (selection, board))
            if outcome.holder is not None:
                db.execute(_SET_HOLDER, (json.encode(outcome.holder), board))
            if measurement is not None:
                result, samples = measurement
                db.execute(
                    f"INSERT INTO results VALUES ({_NUMBER}, ?, ?)",
                    (board, outcome.id, json.encode(result), pack_samples(samples)),
                )
                latest = json.encode(latest_of(result))
                db.execute("UPDATE boards SET latest = ? WHERE name = ?", (latest, board))
                make_room(db, self._cap_bytes)

        await self._database.transact(work)

    async def job(self, board: str, job_id: str) -> StoredJob | None:
        found = await self._jobs(_JOB, board, job_id)
        return found[0] if found else None

    async def unfinished(self, board: str) -> list[StoredJob]:
        return await self._jobs("NOT finished AND board = ? ORDER BY number", board)

    async def boards_with_unfinished_jobs(self) -> list[str]:
        rows = await self._execute("SELECT DISTINCT board FROM jobs WHERE NOT finished")
        return [board for (board,) in rows]

    async def statuses(
        self, board: str, *, group: str | None, before: str | None, limit: int
    ) -> list[JobStatus]:
        """Newest first."""
        rows = await self._execute(
            "SELECT status, evicted FROM jobs WHERE board = ? AND (? IS NULL OR job_group = ?) "
            f"AND (? IS NULL OR number < {_NUMBER}) ORDER BY number DESC LIMIT ?",
            *(board, group, group, before, board, before, limit),
        )
        return [_status(*row) for row in rows]

    async def flash_in_hold(self, board: str, owner: str, before: str) -> JobStatus | None:
        """The owner's last flash before this job, unless it has acquired the board since."""
        rows = await self._execute(
            # The + keeps SQLite off the index, so that it walks back and stops at the first.
            f"SELECT status FROM jobs WHERE +board = ? AND number < {_NUMBER} "
            "AND ? IN (id, json_extract(CAST(request AS TEXT), '$.owner')) "
            "AND (json_extract(CAST(status AS TEXT), '$.command') = 'flash' "
            "OR json_extract(CAST(status AS TEXT), '$.holder') IS NOT NULL) "
            "ORDER BY number DESC LIMIT 1",
            *(board, board, before, owner),
        )
        status = json.decode(rows[0][0], type=JobStatus) if rows else None
        return status if status and not status.holder else None

    async def proven_flashes(self, image: str, firmware: str | None) -> list[Proven]:
        """Those of this image or to this build id, on any board. Eviction keeps what they need."""
        rows = await self._execute(
            "SELECT DISTINCT json_extract(outcome, '$.image') AS image, "
            "json_extract(outcome, '$.firmware') AS firmware, json_extract(outcome, '$.evidence') "
            "FROM (SELECT CAST(status AS TEXT) AS outcome FROM jobs) "
            # `instr` spares the parsing of every other job. No string can hold this unescaped.
            "WHERE instr(outcome, '\"evidence\":') AND json_extract(outcome, '$.status') = 'done' "
            "AND (image = ? OR firmware = ?)",
            *(image, firmware),
        )
        return [Proven(*row) for row in rows]

    async def result(self, board: str, job_id: str) -> bytes | None:
        """As JSON."""
        return await self._blob(f"document FROM results WHERE job = {_NUMBER}", board, job_id)

    async def samples(self, board: str, job_id: str) -> Samples | None:
        def work(db: Connection) -> Samples | None:
            query = f"SELECT samples FROM results WHERE job = {_NUMBER}"
            row = db.execute(query, (board, job_id)).fetchone()
            return unpack_samples(row[0]) if row else None

        return await self._database.transact(work)

    async def selection(self, board: str) -> list[str]:
        blob = await self._blob("selection FROM boards WHERE name = ?", board)
        return json.decode(blob, type=list[str]) if blob else []

    async def holder(self, board: str) -> Holder | None:
        blob = await self._blob("holder FROM boards WHERE name = ?", board)
        return json.decode(blob, type=Holder) if blob else None

    async def set_holder(self, board: str, holder: Holder | None) -> None:
        await self._execute(_SET_HOLDER, holder and json.encode(holder), board)

    async def latest(self, board: str) -> Latest | None:
        blob = await self._blob("latest FROM boards WHERE name = ?", board)
        return json.decode(blob, type=Latest) if blob else None

    async def unpublished(self) -> list[Unpublished]:
        rows = await self._execute(
            "SELECT board, status, wanted FROM jobs WHERE published < wanted ORDER BY number"
        )
        return [
            Unpublished(board, json.decode(status, type=JobStatus), wanted)
            for board, status, wanted in rows
        ]

    async def outbox_depth(self) -> int:
        ((depth,),) = await self._execute("SELECT count(*) FROM jobs WHERE published < wanted")
        return int(depth)

    async def mark_published(self, item: Unpublished) -> None:
        await self._execute(
            f"UPDATE jobs SET published = ? WHERE {_JOB}", item.wanted, item.board, item.status.id
        )

    async def replay(self, board: str, job_id: str) -> None:
        """Puts a finished job back in the outbox."""
        await self._execute(
            f"UPDATE jobs SET wanted = wanted + 1 WHERE {_JOB} AND finished AND NOT evicted",
            board,
            job_id,
        )

    async def _jobs(self, condition: str, *values: object) -> list[StoredJob]:
        query = f"SELECT request, status, accepted, evicted FROM jobs WHERE {condition}"
        found = []
        for request, encoded_status, accepted, evicted in await self._execute(query, *values):
            status = _status(encoded_status, evicted)
            job = None if evicted else json.decode(request, type=COMMANDS[status.command])
            assert job is None or isinstance(job, Job)
            found.append(StoredJob(job, status, accepted))
        return found

    async def _blob(self, selection: str, *values: object) -> bytes | None:
        rows = await self._execute(f"SELECT {selection}", *values)
        return rows[0][0] if rows else None

    async def _execute(self, statement: str, *values: object) -> list[Any]:
        return await self._database.transact(lambda db: db.execute(statement, values).fetchall())
