import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from pcacompress.formats.metadata.profiles import adobe_rgb
from tests.pictures import saved
from tests.plots.test_slider import browser  # noqa: F401
from tests.view.albums import SERIAL, camera_jpeg, cube, put, several_arrays

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser, serve):  # noqa: F811
    """Open the page. It must raise nothing, and ask nothing of any other server."""
    tabs, faults = [], []

    def visit(*path, **options):
        url, tab = serve(*path).url, browser.new_page(locale="en-GB", **options)
        tabs.append(tab)
        tab.asked = []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "422" in line.text or faults.append(line.text))
        tab.on("request", lambda asked: tab.asked.append(asked.url))
        tab.on("request", lambda one: one.url.startswith((url, "blob:")) or faults.append(one.url))
        tab.goto(url)
        tab.wait_for_selector("#grid[aria-busy=false]", state="attached")
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert faults == []


@pytest.fixture
def trip(album):
    put(album, "b10", camera_jpeg("2021:05:01 10:00:00", "Café"), quality=75)
    put(album, "b9", camera_jpeg("2023:05:01 10:00:00"), lossless=True)
    put(album, "a")
    put(album, "Porto/c", camera_jpeg("2022:05:01 10:00:00"))


def names(tab):
    return tab.locator(".tile .name").all_text_contents()


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def shown(tab, name):
    expect(tab.locator("#name")).to_have_text(name)
    tab.wait_for_selector("#viewer[aria-busy=false]")


def drawn(tab):
    """The picture, as it is on the screen."""
    return np.asarray(Image.open(io.BytesIO(tab.locator("#picture").screenshot())).convert("RGB"))


def test_the_grid_is_by_folder_and_can_be_sorted_and_filtered(trip, visit):
    tab = visit()
    expect(tab.locator(".tile img")).to_have_count(4)
    assert names(tab) == ["a", "b9", "b10", "c"]
    assert tab.locator("section h2 bdi").all_text_contents() == ["Porto"]
    tab.select_option("#order", "oldest")
    assert names(tab) == ["b10", "b9", "a", "c"]
    tab.select_option("#order", "newest")
    tab.uncheck("#grouped")
    assert names(tab) == ["b9", "c", "b10", "a"]
    for words, found in {"CAFE": ["b10"], "harbour b9": ["b9"], "porto": ["c"], "zz": []}.items():
        tab.fill("#filter", words)
        assert names(tab) == found
    expect(tab.locator("#count")).to_have_text("0 of 4 pictures")


def test_the_keyboard_alone_does_everything(trip, visit):
    tab = visit()
    press(tab, "Tab", "Tab", "Tab", "Tab", "ArrowRight", "ArrowDown", "ArrowUp", "ArrowRight")
    press(tab, "Enter")
    shown(tab, "b9")
    for text in "1 May 2023, 10:00", "Example One", "64 × 48 pixels", "Lossless":
        expect(tab.locator("#facts")).to_contain_text(text)
    press(tab, "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    shown(tab, "b10")
    press(tab, "1", "+", "+")
    expect(tab.locator("#zoom")).to_have_text("200%")
    assert tab.locator("#picture").bounding_box()["width"] == pytest.approx(128)
    with tab.expect_download() as saving:
        press(tab, "s")
    data = saving.value.path().read_bytes()
    assert saving.value.suggested_filename == "b10.jpg"
    assert data.startswith(b"\xff\xd8")
    assert SERIAL.encode() not in data
    press(tab, "Escape")
    expect(tab.locator(".tile:focus .name")).to_have_text("b10")
    press(tab, "/", "p", "o", "r", "t", "Enter", "Enter")
    shown(tab, "c")


def test_back_returns_to_the_grid_and_a_reload_keeps_the_picture(trip, visit):
    tab = visit()
    tab.click("text=b10")
    shown(tab, "b10")
    tab.reload()
    shown(tab, "b10")
    tab.go_back()
    expect(tab.locator("#viewer")).to_be_hidden()
    assert len(names(tab)) == 4


def test_zooming_in_fetches_the_full_size(album, visit):
    tab = visit(put(album, "wide", np.tile(cube()[0], (5, 100))))
    shown(tab, "wide")
    expect(tab.locator("#picture")).to_have_js_property("naturalWidth", 1280)
    tab.dblclick("#stage")
    expect(tab.locator("#picture")).to_have_js_property("naturalWidth", 3000)
    left = tab.locator("#picture").bounding_box()["x"]
    press(tab, "Shift+ArrowRight")
    tab.mouse.down()
    tab.mouse.move(100, 300)
    assert tab.locator("#picture").bounding_box()["x"] < left - 300


def test_names_and_captions_stay_text(album, visit):
    markup = "<img src=x onerror=alert(1)>"
    name = "&lt;b&gt; 'x'" if "\\" in str(album) else markup  # Windows allows no < in a name
    put(album, f"{name}/{name}", camera_jpeg(caption=markup), metadata="all")
    tab = visit()
    assert names(tab) == tab.locator("section h2 bdi").all_text_contents() == [name]
    tab.click(".tile")
    shown(tab, name)
    expect(tab.locator("#facts")).to_contain_text(markup)
    assert tab.locator("img[onerror]").count() == 0


def test_a_damaged_archive_shows_as_such(album, visit):
    (album / "a.npz").write_bytes(put(album, "b").read_bytes()[:300])
    np.savez(album / "foreign.npz", values=[1])
    tab = visit()
    assert names(tab) == ["a", "b"]
    tab.click("text=Damaged")
    expect(tab.locator("#message")).to_contain_text("cut short")
    expect(tab.locator("#save")).to_be_hidden()
    press(tab, "ArrowRight")
    shown(tab, "b")
    expect(tab.locator("#picture")).to_be_visible()


def test_colours_follow_the_profile(album, visit):
    source = saved(np.full((80, 80, 3), (100, 150, 60), np.uint8), "PNG", icc_profile=adobe_rgb())
    tab = visit(put(album, "a", source))
    shown(tab, "a")
    assert drawn(tab)[100, 100] == pytest.approx([66, 151, 49], abs=3)


def test_the_band_slider_and_the_choice_of_array(album, visit, tmp_path):
    tab = visit(put(album, "a", several_arrays(tmp_path / "a.fits")))

    def bright_column():
        shown(tab, "a")
        columns = drawn(tab).mean((0, 2))
        return round(np.flatnonzero(columns > 200).mean() / len(columns) * 30 - 0.5)

    assert bright_column() == 3
    tab.fill("#band", "6")
    assert bright_column() == 6
    tab.focus("#stage")
    press(tab, "ArrowDown", "ArrowDown")
    assert bright_column() == 4
    tab.select_option("#array", label="ERR")
    expect(tab.locator("#facts")).to_contain_text("12 × 10 pixels")
    expect(tab.locator("#band")).to_be_hidden()


def test_only_thumbnails_near_the_screen_are_fetched(album, visit):
    first = put(album, "0")
    for number in range(1, 300):
        shutil.copy(first, album / f"{number}.npz")
    tab = visit()
    expect(tab.locator(".tile").first.locator("img")).to_be_visible()
    tab.locator(".tile").first.press("End")
    expect(tab.locator(".tile").last.locator("img")).to_be_visible()
    assert tab.locator(".tile").nth(150).locator("img").count() == 0
    assert sum("thumbnail?" in url for url in tab.asked) < 150


def test_it_fits_a_phone_and_follows_a_swipe(trip, visit):
    tab = visit(viewport={"width": 340, "height": 640}, is_mobile=True, has_touch=True)
    assert tab.evaluate("document.documentElement.scrollWidth") == 340
    tab.tap(".tile")
    shown(tab, "a")
    assert tab.evaluate("document.getElementById('viewer').scrollWidth") == 340
    fingers = tab.context.new_cdp_session(tab)

    def touch(*steps):
        for number, xs in enumerate([*steps, []]):
            kind = "touchStart" if not number else "touchMove" if xs else "touchEnd"
            points = [{"x": x, "y": 200, "id": finger} for finger, x in enumerate(xs)]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch([250], [180], [100])
    shown(tab, "b9")
    touch([150, 190], [120, 220], [90, 250])
    expect(tab.locator("#stage")).to_have_class("zoomed")
    shown(tab, "b9")
