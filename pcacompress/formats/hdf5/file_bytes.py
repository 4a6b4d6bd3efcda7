"""Read a file's bytes in one way, whether we have the whole file or only its skeleton."""

from bisect import bisect_right

from pcacompress.formats.skeleton import Skeleton


class SkeletonBytes:
    """A skeleton that can be sliced like the whole file. Its gaps read as zeros."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._pieces = list(skeleton.pieces())
        self._size = skeleton.size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> memoryview:
        start, stop, _ = span.indices(self._size)
        buffer = bytearray(max(stop - start, 0))
        first = bisect_right(self._pieces, start, key=lambda piece: piece[0]) - 1
        for index in range(first, len(self._pieces)):
            offset, piece = self._pieces[index]
            if offset >= stop:
                break
            part = piece[max(start - offset, 0) : stop - offset]
            at = max(offset - start, 0)
            buffer[at : at + len(part)] = part
        return memoryview(buffer)


FileBytes = memoryview | SkeletonBytes
