"""What the names of tables and columns say, in any style: `AlbumId`, `album_id`, `ID_ALBUM` and `albumid` are alike."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from hinormer.datasets.tables.columns import SPACES


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


THINGS = _set(
    "account actor advertiser agent airline album article artist author book booking branch brand business buyer "
    "campaign card carrier channel chef client company course customer dealer department device director doctor "
    "driver employee film flight hospital hotel invoice item listener manufacturer member merchant movie order owner "
    "paper patient person player playlist policy product project publisher restaurant school seller session shop song "
    "stock store student studio supplier teacher team ticket track transaction user vendor venue visitor warehouse"
)
"""Nouns whose column names a thing, even where its cells are numbers."""
STAFF = _set("employee staff worker emp personnel")
STAFF_ROLES = _set("rep representative manager supervisor boss clerk salesperson salesman cashier reports_to")
PEOPLE = STAFF | _set("user person member customer client player account")
PEOPLE_ROLES = _set(
    "assignee author buyer by creator followed followee follower following follows friend host guest knows loser "
    "mentor owner payee payer receiver recipient referrer reporter reviewer seller sender spouse winner"
)
SAME_TYPE_ROLES = _set(
    "child cited cites citing followed followee follower following follows friend knows neighbor neighbour parent "
    "referred_by referrer reply_to in_reply_to invited_by"
)
"""The other end is of the same type as this one."""
ENDS = {"source": _set("source src from head subject"), "target": _set("target dst to tail object")}
DIRECTIONS = _set("from to source target src dst home away origin dest destination start end a b node")

_KEY_WORDS = _set("id ids key uuid guid pk fk sk")
_CODE_WORDS = _set("code no no. nr num number ref # sku isbn zip postcode")
_GLUED = re.compile(r"(.{3,}?)(id|key|code|number|num|nr|no)")
_ORDINARY = re.compile(
    r".*(valid|solid|liquid|fluid|rapid|humid|hybrid|lipid|pyramid|covid|madrid|david|grid|[ao]id|acid|bid)"
    r"|monkey|turkey|donkey|[hj]ockey|whiskey|hotkey"
)
_SHORT = {
    "acct": "account", "addr": "address", "cust": "customer", "dept": "department", "emp": "employee",
    "mgr": "manager", "org": "organization", "prod": "product", "supp": "supplier", "txn": "transaction",
    "usr": "user",
}  # fmt: skip
_TABLE_NOISE = _set("tbl tb dim fact fct raw stg data dataset table sheet tabelle feuil hoja part export df")
_IRREGULAR = {"people": "person", "children": "child", "statuses": "status", "buses": "bus"}


def key_of(name: str) -> str:
    """Names of tables and columns match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip(SPACES).lower())


def squashed(name: str) -> str:
    """The same for `MediaType` and `media_type`."""
    return key_of(name).replace("_", "")


def words_of(name: str) -> list[str]:
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", name)
    return [word for word in key_of(parted).split("_") if word]


def relation_of(column: str) -> str:
    """A link's edge type, where the mapping gives none: `actor_1_name` is `actor`."""
    words = [word.rstrip("0123456789") for word in column.split("_")]
    return "_".join(word for word in words if word not in ("", "id", "ids", "name", "names")) or column


def singular(name: str) -> str:
    """Only a proposal for a type's name, so a few rules do."""
    start, bar, last = name.rpartition("_")
    if last in _IRREGULAR:
        return start + bar + _IRREGULAR[last]
    if re.search(r"(ss|is|series|species|news|status|campus|corpus|virus|genus|bus)$", name):
        return name
    return re.sub(r"(?<=[cs]h)es$|(?<=x|z)es$|(?<=ss)es$|s$", "", re.sub(r"(?<!mov)ies$", "y", name)) or name


def same_noun(one: str, other: str) -> bool:
    """Whatever their number, spacing or usual abbreviation."""
    one, other = sorted(("".join(_SHORT.get(w, w) for w in key_of(each).split("_")) for each in (one, other)), key=len)
    full = [_SHORT.get(singular(each), singular(each)) for each in (one, other)]
    return bool(one) and (full[0] == full[1] or other in (one + "s", one + "es", one + "n", one + "en"))


def ends_with_noun(phrase: str, noun: str) -> bool:
    """`home_team` ends with `teams`."""
    words = phrase.split("_")
    return any(same_noun("_".join(words[start:]), noun) for start in range(len(words)))


def table_noun(title: str) -> str:
    """What a table's rows are, by its name: `tblOrderLines` holds `order_line`. Empty for such as `Sheet1`."""
    words = [word for word in words_of(title) if word.rstrip("0123456789") not in {"", *_TABLE_NOISE}]
    return singular("_".join(words))


@dataclass(frozen=True)
class Header:
    stem: str
    """Without numbers and the words that mark a key: `customer` for `CustomerID`, and empty for `id`."""
    mark: str
    """The word that marks a key, or nothing."""

    @property
    def is_id(self) -> bool:
        return self.mark in _KEY_WORDS

    @property
    def noun(self) -> str:
        """What the column names, less any direction: `team` for `home_team_id`."""
        return singular("_".join(word for word in self.stem.split("_") if word not in DIRECTIONS))

    @property
    def is_key(self) -> bool:
        """`invoice_no` is, but `episode_no` may be a quantity."""
        counts = self.mark in ("no", "no.", "nr", "num", "number", "#")
        return self.noun in THINGS if counts else bool(self.mark)

    @property
    def relation(self) -> str:
        whole = self.mark and not self.is_id and self.noun not in THINGS  # a postal code is not a postal
        return "_".join(filter(None, (self.stem, self.mark if whole else ""))) or self.mark

    def has_role(self, roles: frozenset[str]) -> bool:
        last = self.stem.rpartition("_")[2]
        return _SHORT.get(last, last) in roles or squashed(self.stem) in map(squashed, roles)


@lru_cache(maxsize=4096)
def read_header(header: str) -> Header:
    words = [word for word in (each.rstrip("0123456789") for each in words_of(header)) if word]
    if words and words[-1] not in _KEY_WORDS | _CODE_WORDS and (glued := _GLUED.fullmatch(words[-1])):
        likely = glued[2] in ("id", "key", "code") and not _ORDINARY.fullmatch(words[-1])
        words[-1:] = glued.groups() if likely or glued[1] in THINGS else words[-1:]
    marks = []
    if words and words[-1] in _KEY_WORDS | _CODE_WORDS:
        marks.append(words.pop())
    if words and words[0] in ("id", "fk", "pk"):
        marks.append(words.pop(0))
    stem = words if words[:1] in (["first"], ["last"]) else [word for word in words if word not in ("name", "names")]
    return Header("_".join(stem) or ("" if marks else key_of(header)), marks[0] if marks else "")
