"""Reading a photo's date, camera, keywords and caption from its metadata, for `info`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from PIL.ExifTags import IFD, Base

from pcacompress.formats.metadata import exif, ifd, xmp
from pcacompress.formats.metadata.captions import iso_date, with_captions_in_xmp
from pcacompress.formats.metadata.private_text import decoded
from pcacompress.picture.metadata import Metadata

# Each date tag, with the tag that gives its offset from UTC.
_EXIF_DATES = {
    Base.DateTimeOriginal: Base.OffsetTimeOriginal,
    Base.DateTimeDigitized: Base.OffsetTimeDigitized,
}
_XMP_DATES = (
    *("exif:DateTimeOriginal", "photoshop:DateCreated"),
    *("xmp:CreateDate", "exif:DateTimeDigitized"),
)


class PhotoFacts(NamedTuple):
    """What `info` tells about a photo. The texts come from the photo, so they may hold anything."""

    taken: str | None = None
    """In ISO 8601, with an offset from UTC if the photo gives one."""
    camera: str | None = None
    keywords: tuple[str, ...] = ()
    caption: str | None = None

    def as_text(self) -> dict[str, str]:
        """The facts as `Metadata.text` in a stored archive's header, with the most useful first."""
        texts = self._asdict() | {"keywords": "\n".join(self.keywords)}
        return {name: text for name, text in texts.items() if text}

    @classmethod
    def from_text(cls, text: Mapping[str, str]) -> "PhotoFacts":
        taken = iso_date(text.get("taken", ""))
        keywords = text.get("keywords", "").splitlines()
        return cls(taken, text.get("camera"), tuple(keywords), text.get("caption"))


def photo_facts(metadata: Metadata) -> PhotoFacts:
    """Gather the facts from EXIF, XMP, IPTC and PNG text. A damaged block counts as empty."""
    tags = _exif_texts(metadata.exif)
    fields = _xmp_texts(metadata)
    make, model = tags.get(Base.Make, ""), tags.get(Base.Model, "")
    # Some models name their maker ("NIKON D70"), and some do not ("iPhone 13").
    names_maker = model.lower().startswith(make.lower().partition(" ")[0])
    windows_keywords = [word.strip() for word in tags.get(Base.XPKeywords, "").split(";")]
    keywords = filter(None, [*fields.get("dc:subject", ()), *windows_keywords])
    captions = [*fields.get("dc:description", ()), tags.get(Base.ImageDescription)]
    return PhotoFacts(
        next(filter(None, map(iso_date, _dates(tags, fields))), None),
        (model if names_maker else f"{make} {model}".strip()) or None,
        tuple(dict.fromkeys(keywords)),
        next(filter(None, [*captions, *fields.get("dc:title", ())]), None),
    )


def _dates(tags: Mapping[int, str], fields: Mapping[str, list[str]]) -> Iterator[str]:
    """Every date that the photo gives, the most reliable first.

    EXIF's plain DateTime comes last, since editors change it.
    """
    for tag, offset in _EXIF_DATES.items():
        if tag in tags:
            yield from (tags[tag] + tags.get(offset, ""), tags[tag])
    for name in _XMP_DATES:
        yield from fields.get(name, ())
    yield tags.get(Base.DateTime, "")


def _exif_texts(block: bytes | None) -> dict[int, str]:
    texts = {}
    with suppress(ValueError):
        reader = ifd.Reader.for_tiff(block or b"")
        main = reader.first()[0]
        for tag, field in (main | reader.below(main, IFD.Exif)).items():
            if tag in exif.WINDOWS_TAGS:
                texts[tag] = field.value.decode("utf-16-le", "replace").strip("\0 ")
            elif field.type in (ifd.ASCII, ifd.UTF8):
                texts[tag] = decoded(field.value.partition(b"\0")[0]).strip()
    return texts


def _xmp_texts(metadata: Metadata) -> dict[str, list[str]]:
    """The XMP properties, together with IPTC and PNG text under their names in XMP."""
    with suppress(ValueError):
        if packet := with_captions_in_xmp(metadata, {"xmp"}).xmp:
            properties = xmp.read(packet).items()
            return {name: [text.strip() for _, text in values] for name, values in properties}
    return {}
