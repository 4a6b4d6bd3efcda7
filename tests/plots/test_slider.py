import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from pcacompress import PCA, SweepSettings, slider_page, sweep_ranks
from pcacompress.plots import slider as page_module
from tests.pictures import noise, photo, sample

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page offline. It must raise nothing, and ask for nothing but itself."""
    tab, faults, path = browser.new_page(offline=True), [], tmp_path / "page.html"
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))

    def visit(page):
        page.save(path)
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-k]")
        return tab

    yield visit
    tab.close()
    assert faults == []


def slide(tab, k):
    tab.fill("#k", str(k))
    tab.wait_for_selector(f"body[data-k='{k}']")


def drawn(tab, name):
    url = tab.eval_on_selector(f"#{name}", "canvas => canvas.toDataURL()")
    with Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as image:
        return np.asarray(image)[..., :3].astype(int)


def holed():
    pixels = photo()[..., 0] * np.float32(1e-3) + 5
    pixels[10:20, 30:50] = np.nan
    return pixels


SOURCES = {
    "colour": photo(),
    "grey portrait": photo(70, 30)[..., 1],
    "deep": photo().astype(np.uint16) * 9 + 30_000,
    "alpha": np.dstack([photo(), np.tile(np.linspace(0, 255, 64).astype(np.uint8), (48, 1))]),
    "holes": holed(),
    "cube": np.concatenate([photo(), photo()[::-1]], axis=2).transpose(2, 0, 1),
    "one pixel": noise((1, 1)),
}


@pytest.mark.parametrize("name", SOURCES)
def test_pictures_and_figures_agree_with_the_sheet(visit, name):
    tab, points = visit(slider_page(SOURCES[name])), sweep_ranks(SOURCES[name]).points
    for point in points[-1], points[0], points[len(points) // 2]:
        slide(tab, point.k)
        assert tab.locator("dd").all_inner_texts() == list(point.texts().values())
        assert np.abs(drawn(tab, "rebuilt") - point.preview).max() <= 2


def test_the_panels_show_the_real_terms(visit):
    grey = photo()[..., 0]
    tab, pca = visit(slider_page(photo())), PCA(3)
    scores = pca.fit_transform(grey.T)
    slide(tab, 48)
    assert (drawn(tab, "rebuilt")[..., 0] == grey).all()
    assert (drawn(tab, "error") == 128).all()
    before = drawn(tab, "spectrum")
    slide(tab, 3)
    assert (drawn(tab, "spectrum") != before).any()
    for name, expected in (
        ("component", np.outer(pca.components_[2], scores[:, 2])),
        ("error", grey - pca.inverse_transform(scores).T),
    ):
        assert np.corrcoef(drawn(tab, name)[..., 0].ravel(), expected.ravel())[0, 1] > 0.97


def test_keys_and_buttons_move_the_slider(visit):
    tab = visit(slider_page(photo()))
    for key, k in ("ArrowRight", 11), ("End", 48), ("PageDown", 38), ("Home", 1):
        tab.keyboard.press(key)
        tab.wait_for_selector(f"body[data-k='{k}']")
    tab.click("#more")
    tab.focus("#k")
    tab.keyboard.press("ArrowUp")
    tab.wait_for_selector("body[data-k='3']")
    assert tab.input_value("#k") == "3"


def test_a_name_stays_text_and_the_page_fits_the_screen(visit):
    title = "</title></script><img src=x onerror=alert(1)> $script &amp; 写真" + "W" * 150
    tab = visit(slider_page(photo(), title=title + "\udcff"))
    assert tab.title() == tab.text_content("h1") == title + r"\udcff"
    for width, height in (1920, 1080), (1024, 768), (360, 700):
        tab.set_viewport_size({"width": width, "height": height})
        size = tab.eval_on_selector("html", "root => [root.scrollWidth, root.scrollHeight]")
        assert size == [width, height]


def test_a_page_that_would_be_too_large_is_reduced_and_says_so(monkeypatch):
    pixels, settings = noise((200, 260, 3)), SweepSettings(max_k=8)
    whole = slider_page(pixels, settings)
    monkeypatch.setattr(page_module, "MOST_BYTES", 100_000)
    reduced = slider_page(pixels, settings)
    assert len(reduced.html.encode()) <= 100_000 < len(whole.html)
    assert "shown reduced" in reduced.html
    assert "shown reduced" not in whole.html
    assert [point.size for point in reduced.points] == [point.size for point in whole.points]


def test_interpolated_ranks_are_marked_and_close():
    pixels = sample("camera.png")[:230, :260]
    points = slider_page(pixels).points
    assert [point.k for point in points] == list(range(1, 231))
    assert any(point.estimated for point in points[150:])
    for real in sweep_ranks(pixels, SweepSettings(ranks=range(151, 231, 3))).points:
        point = points[real.k - 1]
        assert point.size == pytest.approx(real.size, rel=0.02 * point.estimated)
        assert point.psnr == pytest.approx(real.psnr, rel=0.02 * point.estimated)
        assert point.variance_kept == pytest.approx(real.variance_kept)


def test_a_large_picture_has_real_sizes_and_a_close_psnr():
    pixels, settings = sample("cell.png").repeat(2, 1), SweepSettings(count=3, max_k=60)
    points = slider_page(pixels, settings).points
    assert [point.k for point in points] == list(range(1, 61))
    for real in sweep_ranks(pixels, SweepSettings(count=60, max_k=60)).points:
        assert points[real.k - 1].size == real.size
        assert points[real.k - 1].psnr == pytest.approx(real.psnr, abs=0.1)
