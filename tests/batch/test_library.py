"""A library of 300 mixed files is encoded, interrupted, edited, checked and decoded."""

import io
import json
import os
import stat
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from pcacompress import encode_many, psnr
from pcacompress.cli import program
from pcacompress.formats.read import read_picture
from tests.batch.test_batch import files
from tests.formats.phones import PLACE, clip, iptc_segment, keywords, lossy, motion_photo, packet
from tests.formats.test_metadata import camera_exif
from tests.pictures import sample, saved

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
ALBUMS = 20


def album(pixels, word):
    """Make an album of fifteen files."""
    tags = {"exif": camera_exif(1).tobytes(), "xmp": packet('xmp:Rating="5"', keywords(word))}
    text, still = PngImagePlugin.PngInfo(), Image.fromarray(pixels)
    text.add_text("Title", word)
    adobe = Image.Exif()
    adobe[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}
    return {
        "IMG_1.JPG": saved(pixels, "JPEG", quality=98, extra=iptc_segment((25, b"dog")), **tags),
        "IMG_1.HEIC": lossy(pixels, "HEIF", quality=90, enc_params={"preset": "ultrafast"}, **tags),
        "IMG_1.MOV": clip(),
        "IMG_1.xmp": tags["xmp"],
        "IMG_1.NEF": saved(pixels, "TIFF"),
        "motion.jpg": motion_photo(pixels, exif=camera_exif(6)),
        "no end.jpg": saved(pixels, "JPEG", quality=98, exif=adobe)[:-2],
        "été.png": saved(pixels, "PNG", pnginfo=text),
        "web.webp": saved(pixels, "WEBP", lossless=True, method=0, **tags),
        "icon.png": saved(pixels[:2, :2], "PNG"),
        "moving.gif": saved(still, "GIF", save_all=True, append_images=[still.rotate(180)]),
        "scans/deep.tif": saved(pixels[..., 0].astype(np.uint16) * 257, "TIFF"),
        "scans/notes": word.encode(),
        "@eaDir/IMG_1.JPG/thumb.jpg": saved(pixels, "JPEG"),
        ".hidden/a.jpg": saved(pixels, "JPEG"),
    }


def make_library():
    cat = sample("chelsea.png")
    for number in range(ALBUMS):
        pixels = cat[9 * number :, 15 * number :][:32, :40].copy()
        for index, (name, data) in enumerate(album(pixels, f"album {number}").items()):
            (path := Path("photos", str(number), name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod((0o600, 0o644, 0o440)[(number + index) % 3])
            os.utime(path, (1e9, 1e9 + 1000 * number + index))
        Path("photos", str(number)).chmod((0o700, 0o750)[number % 2])
    Path("photos/empty").mkdir()


def command(*args, code=0):
    result = CliRunner().invoke(program, args, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def stamp(path):
    status = Path(path).stat()
    return stat.S_IMODE(status.st_mode), Path(path).is_file() and status.st_mtime_ns


def test_a_library_goes_in_and_comes_out_whole(folder):
    make_library()
    assert len(files("photos")) == 300

    def interrupt(done, total):
        if done == 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        encode_many("photos", "archives", copy_others=True, jobs=2, progress=interrupt)
    assert 100 <= len(files("archives")) <= 102

    edited = Path("photos/0/été.png")
    edited.unlink()
    edited.write_bytes(Path("photos/7/été.png").read_bytes())
    Path("archives/1/motion.npz").unlink()
    Path("archives/1/motion.npz").touch()
    Path("photos/10/web.webp").unlink()
    mirror = "encode", "photos", "-o", "archives", "--copy-others", "--skip-existing"
    second = command(*mirror, "-j2", code=1)
    assert len(second.stderr.splitlines()) == 2
    assert "passed over" not in second.stdout

    Path("archives/2/no end.npz").unlink()
    checked = command("compare", "photos", "archives", "--json", "-j2", code=1)
    records = [json.loads(line) for line in checked.stdout.splitlines()]
    assert {
        one["source"]: one["status"] for one in records if one["status"] not in ("sound", "copied")
    } == {
        "photos/0/été.png": "changed",
        "photos/1/motion.jpg": "damaged",
        "photos/2/no end.jpg": "missing",
        "archives/10/web.npz": "orphan",
    }
    assert Counter(one["status"] for one in records)["sound"] == 7 * ALBUMS - 4
    forced = command(*mirror, "--force", "-j1").stdout
    assert "\n3 written" in forced and "archives/0/été.kept-1.npz\n" in forced
    Path("archives/0/été.kept-1.npz").unlink()
    heading, worst, *_, totals = command(
        "compare", "photos/3", "archives/3", "-j1"
    ).stdout.splitlines()
    assert "lowest PSNR" in heading and " dB" in worst
    assert totals == "7 sound, 8 copied"
    assert f"{7 * ALBUMS} archives" in command("info", "archives").stdout

    Path("archives/10/web.npz").unlink()
    command("decode", "archives", "-o", "back", "--format", "source", "--copy-others", "-j2")
    wanted = files("photos")
    assert files("back") == wanted
    for name in *wanted, "empty", *map(str, range(ALBUMS)):
        assert stamp(Path("back", name)) == stamp(Path("photos", name)), name
    for name in wanted:
        check_file(name, *(Path(top, name).read_bytes() for top in ("photos", "back")))


def check_file(name, before, after):
    if name.endswith((".MOV", ".xmp", ".NEF", "icon.png", ".gif", "notes", "thumb.jpg", "/a.jpg")):
        assert after == before
        return
    source, restored = read_picture(before), read_picture(after)
    assert restored.source_format == source.source_format
    assert psnr(source.colour, restored.colour) > 27, name
    assert b"SECRET" not in after and PLACE not in after
    assert restored.metadata.icc == source.metadata.icc
    word = f"album {7 if name == '0/été.png' else name.split('/')[0]}"
    if name.endswith((".JPG", ".HEIC", ".webp")):
        assert f"<rdf:li>{word}</rdf:li>".encode() in after and b'Rating="5"' in after
        assert b"2020:01:02 03:04:05" in after
    if name.endswith(".JPG"):
        assert IptcImagePlugin.getiptcinfo(Image.open(io.BytesIO(after))) == {(2, 25): b"dog"}
    if name.endswith("été.png"):
        assert Image.open(io.BytesIO(after)).text == {"Title": word}
    if name.endswith("motion.jpg"):
        assert after.endswith(source.metadata.gain_map + source.metadata.clip.data)
