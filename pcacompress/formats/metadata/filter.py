"""Keeping track of what a metadata policy leaves out of a photo, in order to name it."""

from dataclasses import dataclass, field

GPS_NOTE = "the GPS position was dropped (--metadata all keeps it)"
AFTER_PICTURE = "data after the picture"
UNUSED_SPACE = "leftovers in unused space"


@dataclass
class MetadataFilter:
    """The `safe` policy, or with `bare` the `none` policy."""

    bare: bool = False
    caught: set[str] = field(default_factory=set)
    """The kinds of thing that were left out, in words."""
    damaged: set[str] = field(default_factory=set)
    """The blocks that were left out because they could not be read."""
    had_position: bool = False

    def allows(self, private_kind: str | None) -> bool:
        """Whether to keep something. If it is of a private kind, that kind is remembered."""
        if private_kind:
            self.caught.add(private_kind)
        return not private_kind

    def notes(self) -> list[str]:
        notes = [GPS_NOTE] if self.had_position else []
        notes += [f"its {name} is damaged and was left out" for name in sorted(self.damaged)]
        if self.caught:
            kinds = ", ".join(sorted(self.caught, key=str.lower))
            notes.append(f"left out of its metadata: {kinds} (--metadata all keeps all)")
        return notes
