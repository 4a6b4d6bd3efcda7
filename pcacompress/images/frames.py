"""Choosing one frame of an animation or a stack."""

from pcacompress.errors import ImageError


def pick_frame(count: int, frame: int | None) -> int:
    """The index to read. Several frames and no choice is an error: the rest would be lost."""
    if frame is None and count > 1:
        raise ImageError(
            f"it has {count} frames, and an archive holds one; "
            f"pick it with --frame N, from 0 to {count - 1}"
        )
    if frame is not None and frame >= count:
        held = f"{count} frames, numbered 0 to {count - 1}" if count > 1 else "only frame 0"
        raise ImageError(f"there is no frame {frame}: it has {held}")
    return frame or 0
