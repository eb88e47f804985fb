"""A PostgreSQL database as a state.

Triggers announce each changed row with NOTIFY, which is delivered only if its transaction commits. Their functions are
temporary, so PostgreSQL itself drops them, and the triggers with them, when the connection ends, even by a kill.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from seatrial.core.database import QueryResult, query
from seatrial.core.effects import between, collection_of, key_of, net, storable
from seatrial.core.errors import WorldError
from seatrial.core.trace import Effect
from seatrial.core.values import as_text, from_json, to_json
from seatrial.core.world import StateReader
from seatrial.worlds.state.sqlite_image import quoted

_LOCK_WAIT = "5s"

# A message is cut into pieces that fit a notification. Each is numbered, since equal ones would be merged.
_FUNCTIONS = """
CREATE FUNCTION pg_temp.seatrial_announce() RETURNS trigger LANGUAGE plpgsql SET timezone = 'UTC' AS $$
DECLARE
    messages text[];
    message text;
    piece int;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        EXECUTE format(
            'SELECT array_agg(json_build_array(%s, r.ctid, to_json(r.*), null, null)::text) FROM ONLY %s r',
            TG_RELID, TG_RELID::regclass
        ) INTO messages;
    ELSIF TG_OP = 'INSERT' THEN
        messages := ARRAY[json_build_array(TG_RELID::bigint, null, null, NEW.ctid, to_json(NEW))::text];
    ELSIF TG_OP = 'DELETE' THEN
        messages := ARRAY[json_build_array(TG_RELID::bigint, OLD.ctid, to_json(OLD), null, null)::text];
    ELSE
        messages := ARRAY[json_build_array(TG_RELID::bigint, OLD.ctid, to_json(OLD), NEW.ctid, to_json(NEW))::text];
    END IF;
    FOREACH message IN ARRAY coalesce(messages, '{}') LOOP
        FOR piece IN 0 .. (length(message) - 1) / 1900 LOOP
            PERFORM pg_notify(TG_ARGV[0], gen_random_uuid() || substr(message, piece * 1900 + 1, 1900)
                || CASE WHEN (piece + 1) * 1900 >= length(message) THEN '.' ELSE '+' END);
        END LOOP;
    END LOOP;
    RETURN NULL;
END $$
"""
_UUID_LENGTH = 36

_TABLES = """
SELECT c.oid::bigint, c.oid::regclass::text, coalesce(pg_partition_root(c.oid), c.oid::regclass)::text,
    ARRAY(
        SELECT a.attname::text
        FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k(number, place), pg_attribute a
        WHERE i.indrelid = c.oid AND i.indisprimary AND a.attrelid = c.oid AND a.attnum = k.number ORDER BY k.place
    ),
    ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    )
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'r' AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY c.oid
"""


class _PostgresTable(NamedTuple):
    sql_name: str
    parent: str  # a partition's rows are records of the table that it is part of
    key: Sequence[str]
    columns: Sequence[str]

    @property
    def collection(self) -> str:
        return self.parent.replace('"', "")


class PostgresServer:
    """Hands each episode a connection that has the trigger function.

    Dropping a trigger waits for every open transaction that has read its table. If the application holds one, the
    connection is kept in `_kept`, triggers and all, for the next episode: closing it would make everyone else wait.
    """

    def __init__(self, name: str, url: str) -> None:
        self.name = name
        self.channel = f"seatrial_{secrets.token_hex(6)}"
        self._url = url
        self._kept: Any = None

    def reader(self) -> "PostgresState":
        return PostgresState(self)

    def take(self) -> Any:
        import psycopg

        connection = self._kept
        self._kept = None
        if connection is not None:
            with suppress(psycopg.OperationalError):  # a reset may have ended it
                connection.execute(f"LISTEN {self.channel}")
                return connection
        connection = psycopg.connect(self._url, autocommit=True, connect_timeout=10, application_name="seatrial")
        try:
            connection.execute(f"SET lock_timeout = '{_LOCK_WAIT}'; SET timezone = 'UTC'; LISTEN {self.channel}")
            connection.execute(_FUNCTIONS)
        except BaseException:
            connection.close()
            raise
        return connection

    def give_back(self, connection: Any) -> None:
        import psycopg

        try:
            connection.execute(f"UNLISTEN {self.channel}")
            connection.execute("SET LOCAL lock_timeout = '200ms'; DROP FUNCTION pg_temp.seatrial_announce CASCADE")
        except psycopg.errors.LockNotAvailable:
            self._kept = connection
        except psycopg.Error:
            connection.close()
        else:
            connection.close()


class PostgresState(StateReader):
    """Every table in `_tables` has the triggers, and `_heard` holds what they have announced since the last look.

    A row without a primary key is known by where it was first seen, which `_first_places` follows as it moves.
    `_rows` holds each changed record whole, as it began and as it is, for the conditions of `unchanged_except`.
    """

    def __init__(self, server: PostgresServer) -> None:
        self._server = server
        self._name = server.name
        self._connection: Any = None
        self._tables: dict[int, _PostgresTable] = {}
        self._heard: list[str] = []
        self._first_places: dict[tuple[int, str], str] = {}
        self._rows: list[Effect] = []

    @property
    def has_sql(self) -> bool:
        return True

    async def begin(self) -> None:
        self._connection = self._server.take()
        self._connection.add_notify_handler(self._hear)
        self._tables = self._list_tables()
        for table in self._tables.values():
            self._add_triggers(table)

    async def changes(self) -> list[Effect]:
        # Notifications come in the order of their commits, so all that matter have come once this one's has.
        self._connection.execute(f"NOTIFY {self._server.channel}")
        changed = [effect for message in self._messages() for effect in self._effects(*message)]
        changed = net([*changed, *self._schema_changes()])
        self._rows += changed
        return [
            Effect(each.source, each.record, each.op, storable(each.before), storable(each.after)) for each in changed
        ]

    async def query(self, sql: str, source: str | None = None) -> QueryResult:
        with self._reading():
            return await query(self._connection, sql)

    def has_table(self, name: str) -> bool:
        return any(table.collection == name for table in self._tables.values())

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        parents = {table.collection: table.parent for table in self._tables.values()}
        rows: dict[str, list[Any]] = {name: [] for name in allowed}  # even with none, a wrong condition must fail
        for effect in net(self._rows):
            rows.setdefault(collection_of(effect), []).extend(filter(None, (effect.before, effect.after)))
        changed = rows.keys() - allowed.keys()
        for name, condition in allowed.items():
            if name not in parents:
                raise WorldError(f"no such table: {name}")
            as_table = f"json_populate_recordset(NULL::{parents[name]}, %s) AS {quoted(name.rpartition('.')[2])}"
            sql = f"SELECT 1 FROM {as_table} WHERE ({condition.replace('%', '%%')}) IS NOT TRUE LIMIT 1"
            with self._reading():
                if self._connection.execute(sql, [as_text(rows[name])]).fetchone():
                    changed.add(name)
        return sorted(changed)

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        return [effect for effect in effects if any(self._holds(table, effect) for table in self._tables.values())]

    async def aclose(self) -> None:
        if self._connection is not None:
            self._connection.remove_notify_handler(self._hear)
            self._server.give_back(self._connection)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._connection.transaction(force_rollback=True):
            self._connection.execute("SET TRANSACTION READ ONLY; SET LOCAL timezone TO DEFAULT")
            yield

    def _hear(self, notification: Any) -> None:
        if notification.payload:
            self._heard.append(notification.payload)

    def _messages(self) -> Iterator[list[Any]]:
        pieces = []
        used = 0
        for number, payload in enumerate(self._heard, 1):
            pieces.append(payload[_UUID_LENGTH:-1])
            if payload.endswith("."):
                yield from_json("".join(pieces))
                pieces = []
                used = number
        del self._heard[:used]

    def _effects(self, oid: int, old_place: str, old: Any, new_place: str, new: Any) -> list[Effect]:
        table = self._tables.get(oid)
        if table is None:
            return []
        first_place = self._first_places.pop((oid, old_place), old_place or new_place)
        if new is not None and not table.key:
            self._first_places[oid, new_place] = first_place

        def as_records(row: Any) -> dict[str, Any]:
            if row is None:
                return {}
            key = ",".join(as_text(row.get(column)) for column in table.key) or first_place.strip("()")
            return {f"{table.collection}/{key}": row}

        return between(self._name, as_records(old), as_records(new))

    def _schema_changes(self) -> list[Effect]:
        """The rows of a new table count as inserted. Those of a dropped one can't be read any more."""
        before = self._tables
        self._tables = self._list_tables()
        effects = between(self._name, _described(before), _described(self._tables))
        for oid in sorted(self._tables.keys() - before.keys()):
            table = self._tables[oid]
            self._add_triggers(table)
            rows = self._connection.execute(f"SELECT r.ctid::text, to_json(r.*) FROM ONLY {table.sql_name} r")
            effects += [effect for place, row in rows for effect in self._effects(oid, "", None, place, row)]
        return effects

    def _list_tables(self) -> dict[int, _PostgresTable]:
        return {oid: _PostgresTable(*rest) for oid, *rest in self._connection.execute(_TABLES, prepare=True)}

    def _add_triggers(self, table: _PostgresTable) -> None:
        import psycopg

        channel = self._server.channel
        call = f"EXECUTE FUNCTION pg_temp.seatrial_announce('{channel}')"
        try:
            self._connection.execute(
                f"CREATE OR REPLACE TRIGGER {channel} AFTER INSERT OR UPDATE OR DELETE ON {table.sql_name} "
                f"FOR EACH ROW {call}; "
                f"CREATE OR REPLACE TRIGGER {channel}_all BEFORE TRUNCATE ON {table.sql_name} {call}"
            )
        except psycopg.errors.InsufficientPrivilege:
            raise WorldError(f"its role needs the TRIGGER privilege on {table.sql_name}") from None
        except psycopg.errors.LockNotAvailable:
            raise WorldError(f"another connection holds {table.sql_name} in an open transaction") from None

    def _holds(self, table: _PostgresTable, effect: Effect) -> bool:
        if table.collection != collection_of(effect):
            return False
        select = f"SELECT to_json(r.*) FROM ONLY {table.sql_name} r"
        if table.key:
            same = " AND ".join(f"r.{quoted(column)} = wanted.{quoted(column)}" for column in table.key)
            sql = f"{select}, json_populate_record(NULL::{table.sql_name}, %s) wanted WHERE {same}"
            value = to_json({column: effect.after.get(column) for column in table.key}).decode()
        else:
            sql = f"{select} WHERE r.ctid = %s::tid"
            value = f"({key_of(effect)})"
        return any(storable(row) == effect.after for (row,) in self._connection.execute(sql, [value]))


def _described(tables: Mapping[int, _PostgresTable]) -> dict[str, Any]:
    """The number tells a table from another that has taken its name, and none of its rows."""
    return {f"pg_class/{table.sql_name}": {"oid": oid, "columns": table.columns} for oid, table in tables.items()}
