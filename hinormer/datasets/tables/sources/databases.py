"""SQLite and DuckDB files, and PostgreSQL servers, with the keys that they declare.

They are opened read-only, and only stored tables are read: a view runs SQL, and may read anything.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from hinormer.datasets.tables import columns
from hinormer.datasets.tables.names import key_of
from hinormer.datasets.tables.sources.frames import from_arrow, from_columns
from hinormer.datasets.tables.table import ForeignKey, Table, check_cells
from hinormer.errors import DataError

if TYPE_CHECKING:
    import sqlalchemy as sa

MAX_TABLES = 100
_ROWS_PER_FETCH = 100_000
_SQLITE_TABLES = (
    r"select null, name from pragma_table_list where type = 'table' and name not like 'sqlite\_%' escape '\'"
)
# A partitioned table is read once, as a whole.
_POSTGRES_TABLES = """
    select nspname, relname from pg_class join pg_namespace on pg_namespace.oid = relnamespace
    where relkind in ('r', 'p') and not relispartition and nspname !~ '^pg_|^information_schema$'
    and has_schema_privilege(pg_namespace.oid, 'usage') and has_table_privilege(pg_class.oid, 'select')
"""
_Name: TypeAlias = tuple[str | None, str]
"""A schema and a table."""


def is_address(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][\w+]+://", source) is not None


def is_database(start: bytes) -> bool:
    """By a file's first 16 bytes, since `.db` may be either kind."""
    return start.startswith(b"SQLite format 3\0") or start[8:12] == b"DUCK"


def check_count(place: str, tables: int) -> None:
    if not 1 <= tables <= MAX_TABLES:
        raise DataError(f"{place} holds {tables:,} tables. There must be from 1 to {MAX_TABLES}.")


def read_database(path: Path, place: str) -> list[Table]:
    with path.open("rb") as file:
        return _read_sqlite(path, place) if file.read(6) == b"SQLite" else _read_duckdb(path, place)


def _url(address: str) -> "sa.URL":
    import sqlalchemy as sa

    try:
        return sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise DataError("That is not a database's address. Write it as postgresql://USER@HOST:PORT/NAME.") from None


def without_password(address: str) -> str:
    """The only form in which an address is stored or shown."""
    import sqlalchemy as sa

    url = _url(address).difference_update_query(["password", "sslpassword"])
    return sa.URL.create(
        url.drivername, url.username, None, url.host, url.port, url.database, url.query
    ).render_as_string()


def database_name(address: str) -> str:
    return Path(_url(address).database or "database").name


def read_address(address: str) -> list[Table]:
    import sqlalchemy as sa

    url, place = _url(address), database_name(address)
    if (backend := url.get_backend_name()) not in ("postgresql", "postgres"):
        raise DataError(
            f"Cannot read an address of {backend}. Give one of PostgreSQL, or the path of a SQLite or DuckDB file."
        )
    try:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
            poolclass=sa.NullPool,
            isolation_level="REPEATABLE READ",  # so that all tables are of one moment
            execution_options={"postgresql_readonly": True},
        )
    except ImportError as error:
        raise DataError('PostgreSQL needs its driver. In the clone, run: pip install ".[postgres]"') from error
    return _read_engine(engine, place, _POSTGRES_TABLES)


def _read_sqlite(path: Path, place: str) -> list[Table]:
    import sqlalchemy as sa

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)

    return _read_engine(sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool), place, _SQLITE_TABLES)


def _read_engine(engine: "sa.Engine", place: str, listing: str) -> list[Table]:
    import sqlalchemy as sa

    tables = []
    try:
        with engine.connect() as connection:
            titles = _titles(place, [tuple(row) for row in connection.execute(sa.text(listing))])
            inspector = sa.inspect(connection)
            for (schema, name), title in titles.items():
                primary = inspector.get_pk_constraint(name, schema)["constrained_columns"]
                foreign = [
                    (
                        key["constrained_columns"],
                        (key["referred_schema"], key["referred_table"]),
                        key["referred_columns"],
                    )
                    for key in inspector.get_foreign_keys(name, schema, postgresql_ignore_search_path=True)
                ]
                # Untyped, so that values come as the driver gives them: SQLite stores anything in any column.
                headers = [column["name"] for column in inspector.get_columns(name, schema)]
                source = sa.table(name, *map(sa.column, headers), schema=schema)
                count = connection.scalar(sa.select(sa.func.count()).select_from(source)) or 0
                check_cells(own_place := f"{place}, table {title}", count, len(headers))
                # A server's rows have no order of their own, and the split must not change with it.
                query = sa.select(source).order_by(*(source.c[key] for key in primary if schema))
                rows = connection.execute(query, execution_options={"yield_per": _ROWS_PER_FETCH}) if count else None
                parts = (
                    [[*map(columns.from_objects, zip(*part, strict=True))] for part in rows.partitions()]
                    if rows
                    else []
                )
                cells = [*map(columns.concatenated, zip(*parts, strict=True))]
                table = from_columns(title, own_place, headers if cells else [], cells)
                tables.append(_with_keys(table, primary, foreign, titles))
    except sa.exc.DBAPIError as error:
        cause = " ".join(str(error.orig).split())
        raise DataError(f"Cannot read the database {place}: {cause}") from None
    return tables


def _read_duckdb(path: Path, place: str) -> list[Table]:
    import duckdb

    def read(connection: duckdb.DuckDBPyConnection) -> Iterator[Table]:
        names = connection.execute("select schema_name, table_name from duckdb_tables() where not temporary").fetchall()
        declared = connection.execute(
            "select schema_name, table_name, constraint_type, constraint_column_names, referenced_table, "
            "referenced_column_names from duckdb_constraints()"
        ).fetchall()
        titles = _titles(place, names)
        for (schema, name), title in titles.items():
            own = [key[2:] for key in declared if key[:2] == (schema, name)]
            primary: Sequence[str] = next((keys for kind, keys, _, _ in own if kind == "PRIMARY KEY"), [])
            foreign = [(keys, (schema, other), theirs) for kind, keys, other, theirs in own if kind == "FOREIGN KEY"]
            source = connection.table(".".join('"' + str(part).replace('"', '""') + '"' for part in (schema, name)))
            check_cells(own_place := f"{place}, table {title}", *source.shape)
            yield _with_keys(from_arrow(title, own_place, source.to_arrow_table()), primary, foreign, titles)

    closed: dict[str, Any] = dict.fromkeys(
        ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"), False
    )
    try:
        with closing(duckdb.connect(path, read_only=True, config=closed)) as connection:
            return list(read(connection))
    except duckdb.Error as error:
        raise DataError(f"Cannot read the database {place}: {str(error).splitlines()[0]}") from None


def _titles(place: str, names: Sequence[Any]) -> dict[_Name, str]:
    """A table is called by its schema too only where two schemas have one of its name."""
    check_count(place, len(names))
    counts = Counter(key_of(name) for _, name in names)
    return {
        (schema, name): f"{schema}_{name}" if counts[key_of(name)] > 1 else name
        for schema, name in sorted(names, key=lambda pair: pair[::-1])
    }


def _with_keys(
    table: Table,
    primary: Sequence[str],
    foreign: Sequence[tuple[Sequence[str], _Name, Sequence[str]]],
    titles: dict[_Name, str],
) -> Table:
    keys = (
        ForeignKey(tuple(map(key_of, own)), key_of(titles.get(other, other[1])), tuple(map(key_of, theirs)))
        for own, other, theirs in foreign
    )
    return replace(table, in_database=True, primary_key=tuple(map(key_of, primary)), foreign_keys=tuple(keys))
