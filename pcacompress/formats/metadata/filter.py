"""The metadata filter, which records what a policy leaves out of a photo, for the summary."""

from dataclasses import dataclass, field

GPS_NOTE = "the GPS position was dropped (--metadata all keeps it)"
AFTER_PICTURE = "data after the picture"
UNUSED_SPACE = "leftovers in unused space"
NO_END_MARKER = "its end marker is missing, but all of its pixels are there"


@dataclass
class MetadataFilter:
    """Passed through the code that filters one photo, to collect what is left out."""

    strips_all: bool = False
    """True for the policy `none`, and False for `safe`."""
    left_out: set[str] = field(default_factory=set)
    """The kinds of thing that were left out, in words."""
    damaged: set[str] = field(default_factory=set)
    """The blocks that were left out because they could not be read."""
    had_position: bool = False
    """A GPS position was among the things left out."""

    def notes(self) -> list[str]:
        notes = [GPS_NOTE] if self.had_position else []
        notes += [f"its {name} is damaged and was left out" for name in sorted(self.damaged)]
        if self.left_out:
            kinds = ", ".join(sorted(self.left_out, key=str.lower))
            notes.append(f"left out of its metadata: {kinds} (--metadata all keeps everything)")
        return notes
