"""Keeps the store under its cap. An evicted job keeps its id and outcome, and loses the rest."""

from sqlite3 import Connection

from bridge.model.errors import Unavailable


def make_room(db: Connection, cap_bytes: int) -> bool:
    """Evicts the oldest published jobs while over the cap. False if that was not enough."""
    while _used_bytes(db) > cap_bytes:
        oldest = db.execute(
            "SELECT number FROM jobs WHERE finished AND NOT evicted AND published >= wanted "
            "ORDER BY number LIMIT 1"
        ).fetchone()
        if oldest is None:
            return False
        db.execute("DELETE FROM results WHERE job = ?", oldest)
        db.execute("UPDATE jobs SET evicted = 1, request = x'7b7d' WHERE number = ?", oldest)  # {}
    return True


def require_room(db: Connection, cap_bytes: int) -> None:
    if make_room(db, cap_bytes):
        return
    # Evicted jobs alone can fill a small store, and a result on its way out is then no blockage.
    query = "SELECT total(length(document) + length(samples)) FROM results"
    if db.execute(query).fetchone()[0] > cap_bytes / 2:
        raise Unavailable(
            "store_full",
            "The store is full of results that the broker has not taken. Check the broker's ACL "
            "(the bridge's state names the blockage), or raise max_store_mb.",
        )


def _used_bytes(db: Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
