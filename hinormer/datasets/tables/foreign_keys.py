"""Finding foreign keys. Declared ones are taken as they are.

Every column of small whole numbers overlaps every id, so values alone prove a key only where no counter could have
made them. Otherwise the names must agree too. What is plausible but unproven is returned as not sure.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import combinations

import pandas as pd

from hinormer.datasets.tables import ids, names
from hinormer.datasets.tables.columns import among
from hinormer.datasets.tables.names import ends_with_noun, same_noun, squashed
from hinormer.datasets.tables.primary_keys import MOST_KEY_PARTS, PrimaryKeys, is_unique
from hinormer.datasets.tables.profile import NEARLY_ALL, SCALARS, profile_of
from hinormer.datasets.tables.table import Table


@dataclass(frozen=True)
class Reference:
    columns: tuple[str, ...]
    table: Table
    references: tuple[str, ...] = ()
    """The other table's columns, where they are not its id."""
    sure: bool = True


class _Evidence(IntEnum):
    """From `VALUES` up, it is enough to act on."""

    NONE = 0
    FITS = 1
    """Each value is an id there, and no more is known."""
    SUGGESTED = 2
    """A name that might mean that table, as `cat_id` might mean `categories` and `owner_id` might mean `users`."""
    VALUES = 3
    ROLE = 4
    """A manager is an employee, and a parent is of its child's kind."""
    NAME_ENDS = 5
    """`billing_address_id`, and `addresses`."""
    ID_NAME = 6
    TABLE_NAME = 7


def find_references(keys: PrimaryKeys, table: Table, skipped: Collection[str]) -> list[Reference]:
    """At most one for each column, but for those over several. `skipped` columns are not looked at."""
    found = [own for own in _declared(keys, table) if {*own.columns}.isdisjoint(skipped)]
    used = {*skipped, *(name for own in found for name in own.columns)}
    found += [own for own in _compound(keys, table, used) if own.table not in {other.table for other in found}]
    singles = {name: own for name in table.cells if name not in used and (own := _single(keys, table, name))}
    # A driver's number is not the driver, where the driver's id stands beside it.
    by_id = {(own.table, table.header(name).stem) for name, own in singles.items() if table.header(name).is_id}
    return found + [
        own
        for name, own in singles.items()
        if table.header(name).is_id or (own.table, table.header(name).stem) not in by_id
    ]


def holder_of(keys: PrimaryKeys, table: Table, name: str) -> Reference | None:
    """For the end of an edge under a name such as `source`: the one table that holds its ids."""
    items = profile_of(table).items(name)
    keyed = [other for other in keys.tables if other is not table and (keys.of[other] or other.counts_from_zero)]
    shares = {other: _share(items, keys.known(other)) for other in keyed}
    best = [other for other, share in shares.items() if share > 0.5 and share == max(shares.values())]
    return Reference((name,), best[0]) if len(best) == 1 else None


def _declared(keys: PrimaryKeys, table: Table) -> Iterator[Reference]:
    for key in table.foreign_keys:
        if other := next((other for other in keys.tables if other.name == key.table), None):
            theirs = key.references or other.primary_key
            if len(theirs) == len(key.columns) and {*theirs} <= {*other.headers}:
                yield _reference(keys, dict(zip(theirs, key.columns, strict=True)), other)


def _reference(keys: PrimaryKeys, ours: dict[str, str], other: Table) -> Reference:
    """`ours` holds our column for each of the other table's."""
    if {*ours} == {*keys.of[other]}:
        return Reference(tuple(ours[name] for name in keys.of[other]), other)
    return Reference(tuple(ours.values()), other, tuple(ours))


def _compound(keys: PrimaryKeys, table: Table, used: Collection[str]) -> Iterator[Reference]:
    for other in (other for other in keys.tables if other is not table and len(keys.of[other]) != 1):
        namesakes = {theirs: table.get(f"{keys.nouns[other]}_{theirs}") or table.get(theirs) for theirs in other.cells}
        ours = {theirs: name for theirs, name in namesakes.items() if name and name not in used}
        for key in [keys.of[other]] if keys.of[other] else _shared_pairs(other, list(ours)):
            if not ({*key} <= {*ours} and is_unique(other, key)):
                continue
            own = [ours[name] for name in key]
            cells = ids.compound(replace(table, cells=profile_of(table).sample), own)
            # Two tables with the same key are peers, and each links to the key's parts already.
            peers = is_unique(table, own) and not any(keys.is_own(other, name) for name in key)
            if not peers and _share(cells[cells != ""], ids.compound(other, key)) >= NEARLY_ALL:
                yield _reference(keys, dict(zip(key, own, strict=True)), other)
                break


def _shared_pairs(table: Table, shared: list[str]) -> Iterator[tuple[str, ...]]:
    """Such as a store and a date: one part names a thing, and the other says which of its rows."""
    kind = profile_of(table).kind
    parts = [name for name in shared if kind(name) in (*SCALARS, "date")][:MOST_KEY_PARTS]
    things = [name for name in parts if table.header(name).is_key or table.header(name).noun in names.THINGS]
    things = things or [name for name in parts if kind(name) == "words"]
    return (pair for pair in combinations(parts, 2) if sum(name in things for name in pair) == 1)


def _single(keys: PrimaryKeys, table: Table, name: str) -> Reference | None:
    profile = profile_of(table)
    if profile.kind(name) not in (*SCALARS, "list") and not profile.separator(name):
        return None
    weighed = []
    for other in keys.tables:
        if len(keys.of[other]) < 2 and not (other is table and name in keys.of[table]):
            evidence, theirs = _weigh(keys, table, name, other)
            # `media_type_id` is a media type before it is a type, and of two tables with one id the larger holds it.
            tie = {_Evidence.NAME_ENDS: len(keys.nouns[other]), _Evidence.ID_NAME: _size(other)}.get(evidence, 0)
            weighed += [((evidence, tie), Reference((name,), other, theirs))] if evidence else []
    if not weighed:
        return None
    strongest = max(weight for weight, _ in weighed)
    best = [own for weight, own in weighed if weight == strongest]
    return replace(min(best, key=lambda own: len(own.table)), sure=len(best) == 1 and strongest[0] >= _Evidence.VALUES)


def _size(table: Table) -> tuple[int, str]:
    return len(table), table.name


def _weigh(keys: PrimaryKeys, table: Table, name: str, other: Table) -> tuple[_Evidence, tuple[str, ...]]:
    """How strongly one column points to one table, and to which of its columns, if not to the id."""
    profile, header = profile_of(table), table.header(name)
    named = max(_by_name(keys, table, name, other), _by_role(keys, table, name, other))
    quantity = profile.kind(name) == "whole" and not header.is_key
    if (quantity and not named) or not len(items := profile.items(name)):
        return _Evidence.NONE, ()
    if other is not table and (named >= _Evidence.NAME_ENDS or (header.is_key and not header.is_id)):
        for theirs in _other_keys(keys, table, name, other):
            known = profile_of(other).keys(theirs)
            if _share(items, known) > 0.5 and (named >= _Evidence.NAME_ENDS or _are_telling(items, known, "", False)):
                return max(named, _Evidence.VALUES), (theirs,)
    if not keys.of[other] and not (named == _Evidence.TABLE_NAME and header.is_id and other.counts_from_zero):
        return _Evidence.NONE, ()

    share = _share(items, known := keys.known(other), bool(named))
    telling = share > 0.5 and _are_telling(items, known, keys.nouns[other], bool(header.mark) and not named)
    if keys.of[table] == (name,):
        return _as_extension(keys, table, name, other, telling) if share >= NEARLY_ALL else _Evidence.NONE, ()
    if quantity and named > _Evidence.ROLE:
        # `orders` may count them, and a `rating` of 1 to 5 is not one of the first five ratings.
        one = header.noun == header.stem.rpartition("_")[2]
        spread = items.nunique() > 10 or items.nunique() >= 0.1 * min(len(items), len(other))
        return _Evidence.NONE if share < NEARLY_ALL or not one else named if spread else _Evidence.SUGGESTED, ()
    # The more the names agree, the more of the ids the other table may lack.
    least = NEARLY_ALL if named < _Evidence.ID_NAME and not telling else 0.5 * (not header.mark)
    if named and share > 0 and share >= least:
        return max(named, _Evidence.VALUES) if telling else named, ()
    if telling and (share >= NEARLY_ALL or header.mark or header.stem in names.DIRECTIONS):
        return _Evidence.VALUES, ()
    unexplained = header.is_id and header.noun not in names.THINGS and other is not table
    return _Evidence.FITS if unexplained and share == 1 else _Evidence.NONE, ()


def _as_extension(keys: PrimaryKeys, table: Table, name: str, other: Table, telling: bool) -> _Evidence:
    """Whether a table's own id is the other's too, so that it adds columns to those rows."""
    header, own = table.header(name), keys.is_own(table, name)
    if same_noun(header.stem, keys.nouns[other]):
        siblings = len({*table.headers} & {*other.headers}) > len(table.headers) / 2 + 1
        return _Evidence.TABLE_NAME if telling or not own else _Evidence.NONE if siblings else _Evidence.SUGGESTED
    if [*map(squashed, keys.of[other])] != [squashed(name)] or _size(other) < _size(table):
        return _Evidence.NONE
    if same_noun(header.stem, keys.nouns[table]):
        return _Evidence.NONE
    if telling or (header.stem and not own):
        return _Evidence.ID_NAME
    return _Evidence.SUGGESTED if len(other) == len(table) and len(keys.tables) == 2 else _Evidence.NONE


def _by_name(keys: PrimaryKeys, table: Table, name: str, other: Table) -> _Evidence:
    header, noun, key = table.header(name), keys.nouns[other], next(iter(keys.of[other]), "")
    id_stem = other.header(key).stem if key and other.header(key).mark else ""
    if same_noun(header.noun or header.stem, noun) and (other is not table or header.mark):
        return _Evidence.TABLE_NAME
    if same_noun(header.noun, id_stem) or (
        squashed(name) == squashed(key) and header.stem not in ("", "name", "title")
    ):
        return _Evidence.ID_NAME if other is not table or header.mark else _Evidence.NONE
    if not header.stem or (profile_of(table).kind(name) == "whole" and not header.is_key):
        return _Evidence.NONE
    glued = len(noun) > 3 and "_" not in header.stem and header.is_id and header.stem.endswith(squashed(noun))
    if glued or ends_with_noun(header.stem, noun) or ends_with_noun(header.stem, id_stem):
        return _Evidence.NAME_ENDS if header.mark else _Evidence.SUGGESTED
    if other is table:
        return _Evidence.NONE
    if same_noun(f"{keys.nouns[table]}_{header.stem}", noun):  # an order's `status_id`, and `order_statuses`
        return _Evidence.NAME_ENDS
    shortened = header.is_id and len(header.stem) > 2 and noun.startswith(header.stem)
    return _Evidence.SUGGESTED if shortened or ends_with_noun(noun, header.stem) else _Evidence.NONE


def _by_role(keys: PrimaryKeys, table: Table, name: str, other: Table) -> _Evidence:
    header = table.header(name)
    nouns = {keys.nouns[other].rpartition("_")[2], *(other.header(key).noun for key in keys.of[other])}
    if header.has_role(names.STAFF_ROLES):
        # In a lone table, one reports to another of its rows, unless those are plainly not people.
        lone = keys.alone and (squashed(header.stem) == "reportsto" or not nouns & (names.THINGS - {"person"}))
        return (
            _Evidence.ROLE
            if nouns & names.STAFF or lone
            else _Evidence.SUGGESTED
            if nouns & names.PEOPLE
            else _Evidence.NONE
        )
    if other is table and header.has_role(names.SAME_TYPE_ROLES):
        # `following` may be a count.
        return _Evidence.ROLE if header.mark or header.stem.endswith(("parent", "_by", "_to")) else _Evidence.SUGGESTED
    return _Evidence.SUGGESTED if header.has_role(names.PEOPLE_ROLES) and nouns & names.PEOPLE else _Evidence.NONE


def _other_keys(keys: PrimaryKeys, table: Table, name: str, other: Table) -> Iterator[str]:
    """The other table's unique columns that this one may hold: its namesake or, if it is not the id, any of words."""
    ours, theirs, header = profile_of(table), profile_of(other), table.header(name)
    candidates = [other.get(name), other.get(header.mark) if header.mark and not header.is_id else None]
    named = same_noun(header.noun, keys.nouns[other])
    if named and ours.kind(name) == "words" and not _share(ours.items(name), keys.known(other)):
        candidates += [each for each in other.cells if theirs.kind(each) == "words"]
    return (each for each in candidates if each and (each,) != keys.of[other] and theirs.unique_share(each) == 1)


def _share(items: pd.Series, known: pd.Series, named: bool = True) -> float:
    """Of the items that are among the known ids."""
    if not len(items) or not len(known):
        return 0
    exact = among(items, known[among(known, items)]).mean()  # the items are few, and the known may be millions
    # Other spellings are slow to look for, so something must speak for them.
    if exact == 1 or not (exact or named):
        return float(exact)
    return float((ids.first_places(items, known)[0] >= 0).mean())


def _are_telling(items: pd.Series, known: pd.Series, noun: str, named_otherwise: bool) -> bool:
    """Whether these ids could not be among the known ones by chance, as those of two counters are."""
    items, some = items.drop_duplicates(), known.iloc[:1000]
    if some.str.fullmatch(r"-?\d{1,18}").mean() > 0.5:
        if len(items) < 5 or items.str.len().min() < 4:
            return False
        numbers = known[known.str.fullmatch(r"-?\d{1,18}")].astype("int64[pyarrow]")
        return bool(len(numbers) < 0.01 * (numbers.quantile(0.9) - numbers.quantile(0.1)))
    if some.str.fullmatch(r"[A-Za-z]{1,6}[-_ ]?\d+").all():  # U17 is a user, but ID17 may be anything
        return not named_otherwise or some.iloc[0][0].lower() in {word[0] for word in noun.split("_") if word}
    return len(items) > 1 and items.str.len().mean() >= 3
