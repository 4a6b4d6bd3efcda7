import os
import stat

import pytest

from pcacompress.view.cache import Cache

SIZE = 4096


@pytest.mark.skipif(os.name != "posix", reason="other systems have no such modes")
def test_only_the_user_can_read_it(tmp_path):
    folder = tmp_path / "cache"
    folder.mkdir(0o755)
    Cache(folder).put("a", b"data")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "a")] == [0o700, 0o600]


def test_it_stays_within_its_size_over_several_runs(tmp_path):
    for run in range(3):
        cache = Cache(tmp_path, 30 * SIZE)
        for number in range(40):
            cache.put(f"{run}-{number}", bytes(SIZE))
            assert len(list(tmp_path.iterdir())) <= 30
    assert len(list(tmp_path.iterdir())) >= 27


def test_the_least_recently_used_go_first(tmp_path):
    for number in range(10):
        (tmp_path / str(number)).write_bytes(bytes(SIZE))
        os.utime(tmp_path / str(number), (number, number))
    cache = Cache(tmp_path, 10 * SIZE)
    assert cache.get("0")
    cache.put("new", bytes(SIZE))
    assert [name for name in [*"0123456789", "new"] if not cache.get(name)] == ["1"]


def test_losing_the_folder_is_only_a_miss(tmp_path):
    cache = Cache(tmp_path / "cache")
    (tmp_path / "cache").rmdir()
    cache.put("a", b"data")
    assert cache.get("a") is None
