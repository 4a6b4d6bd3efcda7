"""Copy an HDF5 file without some of its attributes, so that no trace of them is left."""

import math
from collections.abc import Callable, Collection
from typing import Any, BinaryIO

import h5py
import numpy as np
from h5py import h5, h5a, h5d, h5g, h5l, h5o, h5p, h5r, h5s, h5t

from pcacompress.errors import ImageError
from pcacompress.formats.hdf5.listing import is_elsewhere, objects, path_name

_ORDERED = h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED  # NetCDF needs this to write to a file
_MOST_POINTER_BYTES = 1 << 27  # a dataset of strings or references is copied in one piece


def copy_file(source: h5py.File, stream: BinaryIO, removed: Collection[tuple[str, str]]) -> None:
    """Write the copy to an empty stream. `removed` holds the (owner's path, key) of each attribute.

    Any user block is left out too. Soft and external links are copied, but not followed.
    """
    with h5py.File(stream, "w", track_order=True) as target:
        paths = {h5o.get_info(source.id).addr: b"/"}
        _copy_group(h5g.open(source.id, b"/"), target.id, b"/", paths)

        def moved(reference: Any) -> Any:
            """The reference to the same object in the copy."""
            if not reference:
                return reference
            address = h5o.get_info(h5r.dereference(reference, source.id)).addr
            return h5r.create(target.id, paths[address], h5r.OBJECT)

        # An object with several hard links may have been copied under another of its paths.
        owners = {address: path_name(path) for path, address, _ in objects(source)}
        for address, path in paths.items():
            old, new = h5o.open(source.id, path), h5o.open(target.id, path)
            if _holds_pointers(old):
                _copy_values(old, new, moved)
            for key in h5py.AttributeManager(h5py.HLObject(old)):
                name = key.encode() if isinstance(key, str) else key
                if (owners[address], path_name(name)) not in removed:
                    _copy_attribute(h5a.open(old, name), new, moved)


def _copy_group(group: h5g.GroupID, target: Any, path: bytes, paths: dict[int, bytes]) -> None:
    """Copy a group's members without their attributes.

    Each object's new path is added to `paths`, under its address in the source.
    """
    names = list[bytes]()
    is_ordered = group.get_create_plist().get_link_creation_order()
    group.links.iterate(names.append, idx_type=h5.INDEX_CRT_ORDER if is_ordered else h5.INDEX_NAME)
    for name in names:
        link = group.links.get_info(name)
        new_path = path + name
        link_options = h5p.create(h5p.LINK_CREATE)
        link_options.set_char_encoding(link.cset)
        if link.type == h5l.TYPE_SOFT:
            target.links.create_soft(new_path, group.links.get_val(name), link_options)
        elif link.type != h5l.TYPE_HARD:
            target.links.create_external(new_path, *group.links.get_val(name), link_options)
        elif link.u in paths:
            target.links.create_hard(new_path, target, paths[link.u], link_options)
        elif isinstance(child := h5o.open(group, name), h5g.GroupID):
            paths[link.u] = new_path
            creation = h5p.create(h5p.GROUP_CREATE)
            if child.get_create_plist().get_link_creation_order():
                creation.set_link_creation_order(_ORDERED)
                creation.set_attr_creation_order(_ORDERED)
            h5g.create(target, new_path, link_options, creation)
            _copy_group(child, target, new_path + b"/", paths)
        elif _holds_pointers(child):
            paths[link.u] = new_path
            kind = child.get_type().copy()
            h5d.create(
                target, new_path, kind, child.get_space(), child.get_create_plist(), link_options
            )
        else:
            paths[link.u] = new_path
            copy_options = h5p.create(h5p.OBJECT_COPY)
            copy_options.set_copy_object(h5o.COPY_WITHOUT_ATTR_FLAG)
            h5o.copy(group, name, target, new_path, copy_options, link_options)


def _holds_pointers(item: Any) -> bool:
    """Whether it is a dataset of references, strings or lists.

    We copy those ourselves. HDF5's own copy would clear the references, and leave the fill value
    pointing into the source.
    """
    return isinstance(item, h5d.DatasetID) and not is_elsewhere(item) and item.dtype.hasobject


def _copy_values(old: h5d.DatasetID, new: h5d.DatasetID, moved: Callable[[Any], Any]) -> None:
    if not old.get_storage_size():
        return
    if math.prod(old.shape) * old.dtype.itemsize > _MOST_POINTER_BYTES:
        raise _refusal("it holds too many strings or references")
    values = np.zeros(old.shape, old.dtype)
    in_memory = h5t.py_create(old.dtype)
    old.read(h5s.ALL, h5s.ALL, values, in_memory)
    _move_references(values, moved)
    new.write(h5s.ALL, h5s.ALL, values, in_memory)


def _copy_attribute(old: h5a.AttrID, owner: Any, moved: Callable[[Any], Any]) -> None:
    kind = old.get_type().copy()
    space = old.get_space()
    new = h5a.create(owner, old.name, kind, space)
    if space.get_simple_extent_type() == h5s.NULL:
        return
    if old.dtype.hasobject:
        values = np.zeros(old.shape, old.dtype)
        in_memory = h5t.py_create(old.dtype)
    else:
        values = np.zeros(old.shape, f"V{kind.get_size()}")
        in_memory = kind
    old.read(values, in_memory)
    _move_references(values, moved)
    new.write(values, in_memory)


def _move_references(values: Any, moved: Callable[[Any], Any]) -> None:
    """Point every reference in `values` into the copy, even inside records and lists."""
    for field in values.dtype.names or ():
        _move_references(values[field], moved)
    for index in np.ndindex(values.shape) if values.dtype.kind == "O" else ():
        if isinstance(values[index], h5py.RegionReference):
            raise _refusal("it holds references to regions")
        if isinstance(values[index], h5py.Reference):
            values[index] = moved(values[index])
        elif isinstance(values[index], np.ndarray):
            _move_references(values[index], moved)


def _refusal(cause: str) -> ImageError:
    return ImageError(
        f"attributes cannot be removed from this file, because {cause}; "
        "leave out --metadata, or pick one array with --array"
    )
