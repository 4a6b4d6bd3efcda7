"""Telling the fields that name a person, a path or an instrument from those that describe data.

Scientific headers have no fixed list of fields, so this goes by a field's name and by its text.
"""

import re
from dataclasses import dataclass, field

PEOPLE, PATHS, SERIALS = "people's names", "paths", "serial numbers or UUIDs"
SITE, FREE_FORM = "the observer's position", "free-form text"

_PERSON = (
    r"observer|author|operator|experimenter|investigator|proposer|artist|owner|creator|patient"
    r"|user|contact|e-?mail"
)
_NAMES_OF_TEXT = {
    PEOPLE: rf"{_PERSON}|phone|pr_inv|^observ|obsname"
    r"|(^|[^a-z]|prog|prop|dt)(pi|coi)(name|[^a-z]|$)"
    r"|(created|processed|acquired|modified|reduced).?by|analyst|scientist|(first|last).?name",
    PATHS: r"file.?name|file$|path$|directory|folder|host.?name|^host$|computer",
}
_NAMES_OF_ANYTHING = {
    SERIALS: r"serial(?!.*(bin|scan|reg|cl[ko]))|ser.?n(o|um|r)|uuid|lot.?number"
    r"|(cam|camera|ccd|det|inst|sensor|lens).?(sn|ser)$|(cam|camera|device).?id$",
    SITE: r"^(site|obs|geo).?(lat|lon)|^(lat|long?).obs|^obsgeo-[lbh]|^(exif_)?gps.?(lat|lon|alt)",
}
_TEXTS = {
    PATHS: r"(?<![\w/)\]*^<])/[\w.~-]+/|(?<!\w)~\w*/|(?<!\w)[a-z]:[\\/]|\w\\\w|\\\\\w"
    r"|/[\w.-]*\w\.[a-z]\w{1,4}\b|\b(file|smb|s3|gs|s?ftp)://|\b(home|users)/",
    PEOPLE: rf"\w@[a-z]|\b({_PERSON})s?.?(name)?[\"']?\s*[:=]",
    SERIALS: r"\bserial.?(n[our]|#|id|[:=])",
}
_WEB_ADDRESS = re.compile(r"https?://[^\s~@]+(?!\S)")
_NUMBERS = re.compile(r"[-+\d.,\sEeDd]*|[TF]|True|False")


def private_text(text: str) -> str | None:
    """The kind of private thing that a text holds, if any."""
    return _match(_TEXTS, _WEB_ADDRESS.sub("", text))


def private_field(name: str, value: str) -> str | None:
    """The same for a field. An observer's distance is a number, and so no name."""
    if not value.strip():
        return None
    if _NUMBERS.fullmatch(value.strip()):
        return _match(_NAMES_OF_ANYTHING, name)
    return _match(_NAMES_OF_ANYTHING | _NAMES_OF_TEXT, name) or private_text(value)


def _match(patterns: dict[str, str], text: str) -> str | None:
    return next((kind for kind, sign in patterns.items() if re.search(sign, text, re.I)), None)


@dataclass
class Screen:
    """The `safe` policy, or with `bare` the `none` policy. It remembers the kinds that it stops."""

    bare: bool
    caught: set[str] = field(default_factory=set)

    def allows(self, private_kind: str | None, needed: bool = False) -> bool:
        """Whether to keep something. `needed` says that the numbers mean nothing without it."""
        if private_kind:
            self.caught.add(private_kind)
        return not private_kind and (needed or not self.bare)
