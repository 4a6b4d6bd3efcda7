import base64
import io
import re
import shutil

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms
from playwright.sync_api import sync_playwright

from pcacompress import PCA, OptionError, SweepSettings, decode, encode, slider_page, sweep_ranks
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
    """Move the slider, which runs from 0 to 1 on a logarithmic scale."""
    tab.eval_on_selector(
        "#k",
        """(slider, k) => {
            const top = JSON.parse(document.getElementById("facts").textContent).figures.length;
            slider.value = Math.log(k) / Math.log(Math.max(top, 2));
            slider.dispatchEvent(new Event("input"));
        }""",
        k,
    )
    tab.wait_for_selector(f"body[data-k='{k}']")


def drawn(tab, name):
    """The pixels of a canvas or an image, in sRGB."""
    url = tab.eval_on_selector(
        f"#{name}",
        """source => {
            const canvas = document.createElement("canvas");
            canvas.width = source.naturalWidth ?? source.width;
            canvas.height = source.naturalHeight ?? source.height;
            canvas.getContext("2d").drawImage(source, 0, 0);
            return canvas.toDataURL();
        }""",
    )
    return pixels_of(base64.b64decode(url.partition(",")[2]))


def pixels_of(png):
    with Image.open(io.BytesIO(png)) as image:
        return np.asarray(image)[..., :3].astype(int)


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def with_no_data():
    pixels = photo()[..., 0] * np.float32(1e-3) + 5
    pixels[10:20, 30:50] = np.nan
    return pixels


SOURCES = {
    "colour": photo(),
    "grey portrait": photo(70, 30)[..., 1],
    "deep": photo().astype(np.uint16) * 9 + 30_000,
    "alpha": np.dstack([photo(), np.tile(np.linspace(0, 255, 64).astype(np.uint8), (48, 1))]),
    "no-data": with_no_data(),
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
        assert correlation(drawn(tab, name)[..., 0], expected) > 0.97


def test_keys_and_buttons_move_the_slider(visit):
    tab = visit(slider_page(photo()))
    for key, k in ("ArrowRight", 11), ("End", 48), ("PageDown", 38), ("Home", 1):
        tab.keyboard.press(key)
        tab.wait_for_selector(f"body[data-k='{k}']")
    tab.click("#more")
    tab.focus("#k")
    tab.keyboard.press("ArrowUp")
    tab.wait_for_selector("body[data-k='3']")
    assert float(tab.input_value("#k")) == pytest.approx(np.log(3) / np.log(48))
    assert tab.get_attribute("#k", "aria-valuetext").startswith("k = 3, ")


def test_a_name_stays_text_and_the_page_fits_the_screen(visit):
    title = "</title></script><img src=x onerror=alert(1)> $script &amp; 写真" + "W" * 150
    tab = visit(slider_page(photo(), title=title + "\udcff"))
    assert tab.title() == tab.text_content("h1") == title + r"\udcff"
    for width, height in (1920, 1080), (1024, 768), (360, 740):
        tab.set_viewport_size({"width": width, "height": height})
        size = tab.eval_on_selector("html", "root => [root.scrollWidth, root.scrollHeight]")
        assert size == [width, height]


def test_a_page_that_would_be_too_large_is_reduced_and_says_so(monkeypatch):
    pixels, settings = noise((200, 260, 3)), SweepSettings(max_k=8)
    whole = slider_page(pixels, settings)
    monkeypatch.setattr(page_module, "MOST_BYTES", 100_000)
    reduced = slider_page(pixels, settings)
    assert len(reduced.html.encode()) <= 100_000 < len(whole.html)
    assert "Shown reduced" in reduced.html
    assert "Shown reduced" not in whole.html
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


def test_the_marks_go_to_the_first_rank_that_keeps_each_share(visit):
    tab = visit(slider_page(sample("chelsea.png"), SweepSettings(max_k=90)))
    marks = tab.locator("#marks button")
    assert marks.all_inner_texts() == ["90%: k = 17", "95%: k = 31", "99%: k = 85"]
    tab.focus("#more")
    for key in "Tab", "Tab", "Tab", "Enter":
        tab.keyboard.press(key)
    tab.wait_for_selector("body[data-k='85']")
    assert tab.inner_text("[data-figure='variance kept']") == "99.01%"
    slide(tab, 83)
    assert tab.inner_text("[data-figure='variance kept']") == "98.9%"
    tick = tab.locator("#ticks span").first.bounding_box()
    tab.mouse.click(tick["x"] + tick["width"] / 2, tick["y"] + tick["height"] / 2)
    tab.wait_for_selector("body[data-k='17']")


def test_a_slider_that_ends_early_says_how_to_go_further(visit):
    page = slider_page(noise((700, 600)), SweepSettings(count=3))
    remark = "slider stops at 150 of 599 components; --max-k takes it further"
    tab = visit(page)
    assert remark in tab.inner_text("header")
    assert f"the {remark}" in page.notes
    assert tab.locator("dt").first.inner_text() == "k of 599"
    assert tab.locator("#marks :disabled").last.inner_text() == "99%: k > 150"
    assert "--max-k" not in visit(slider_page(photo())).inner_text("header")


def test_a_star_field_explains_its_stars_its_stretch_and_its_peak(visit):
    sky = np.random.default_rng(0).normal(1000, 10, (60, 80)).astype(np.float32)
    sky[20, 30] = sky[45, 7] = 60_000
    tab = visit(slider_page(sky))
    slide(tab, 1)
    assert (drawn(tab, "rebuilt")[20, 30] == 255).all()
    assert (drawn(tab, "component")[20, 30] == 128).all()
    assert "bright stars) and no-data values are stored exactly" in tab.inner_text("header")
    pattern = (
        r"run from (\S+) to (\S+), .* Black is (\S+) and white is (\S+)\. PSNR's peak is (\S+),"
    )
    low, high, black, white, peak = map(
        float, re.search(pattern, tab.inner_text("footer")).groups()
    )
    background = sky[sky < 2000]
    assert (low, high) == pytest.approx((background.min(), background.max()), abs=0.01)
    assert (black, white) == pytest.approx(np.percentile(background, [1, 99]), abs=1)
    assert peak == pytest.approx(white - black, abs=0.02)
    assert f"shown from {black:g} to {white:g}" in tab.inner_text("header")
    assert "stored exactly" not in visit(slider_page(SOURCES["alpha"])).inner_text("body")


def test_a_page_without_centring_says_so(visit):
    assert "--no-center" in visit(slider_page(photo(), SweepSettings(center=False))).inner_text(
        "header"
    )
    assert "--no-center" not in visit(slider_page(photo())).inner_text("body")


def test_a_short_drag_on_a_phone_makes_a_small_step(visit):
    tab = visit(slider_page(sample("camera.png")[:150, :160]))
    tab.set_viewport_size({"width": 360, "height": 740})
    slide(tab, 6)
    box, thumb = tab.locator("#k").bounding_box(), 25
    x = box["x"] + thumb / 2 + float(tab.input_value("#k")) * (box["width"] - thumb)
    tab.mouse.move(x, y := box["y"] + box["height"] / 2)
    tab.mouse.down()
    tab.mouse.move(x + 20, y)
    tab.mouse.up()
    tab.wait_for_selector("body:not([data-k='6'])")
    assert 7 <= int(tab.get_attribute("body", "data-k")) <= 11


def test_a_page_longer_than_its_window_scrolls_by_keyboard(visit):
    tab = visit(slider_page(photo()))
    tab.set_viewport_size({"width": 300, "height": 400})
    tab.keyboard.press("End")
    tab.wait_for_function("() => scrollY > 0")
    tab.keyboard.press("ArrowRight")
    tab.wait_for_selector("body[data-k='11']")


@pytest.mark.parametrize("forced", ["none", "active"])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_slider_and_the_spectrum_show_in_every_colour_mode(visit, scheme, forced):
    tab = visit(slider_page(photo()[..., 0]))
    tab.emulate_media(color_scheme=scheme, forced_colors=forced)
    slide(tab, 1)
    slider = pixels_of(tab.locator("#k").screenshot()).mean(axis=2)
    paper, middle = slider[0, -1], len(slider) // 2
    assert (paper > 128) == (scheme == "light")
    track, thumb = slider[middle, -20], slider[middle - 9, 14]
    assert abs(track - paper) > 80
    assert abs(thumb - paper) > 80
    spectrum = pixels_of(tab.locator("#spectrum").screenshot()).mean(axis=2)
    assert (np.abs(spectrum - paper) > 180).mean() > 0.005


def test_the_gain_of_the_error_follows_the_slider(visit):
    tab, gains = visit(slider_page(photo())), []
    for k in 1, 12, 30:
        slide(tab, k)
        gains.append(int(re.match(r"× (\d+)", tab.inner_text("#gain"))[1]))
        error = drawn(tab, "error")
        assert 20 < error.std() < 60
        assert (error == (128 + gains[-1] * (photo() - drawn(tab, "rebuilt"))).clip(0, 255)).all()
    assert gains[0] < gains[1] < gains[2]
    slide(tab, 48)
    assert tab.inner_text("#gain") == "none to show"


def test_the_spectrum_has_a_legend(visit):
    assert visit(slider_page(photo())).locator("#legend li").all_inner_texts() == [
        "red",
        "green",
        "blue",
    ]
    tab = visit(slider_page(photo(), SweepSettings(colour="ycbcr")))
    assert tab.locator("#legend li").all_inner_texts() == ["Y", "Cb", "Cr"]


WIDE_GAMUT = imagecodecs.cms_profile(  # Display P3's primaries, with a gamma of 1.8
    "rgb",
    whitepoint=(0.3127, 0.329, 1),
    primaries=(0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1),
    gamma=1.8,
)


def saved(pixels, folder, **options):
    Image.fromarray(pixels).save(path := folder / "source.png", **options)
    return path


@pytest.mark.parametrize("colour", ["rgb", "grey"])
def test_the_colour_profile_is_applied(visit, tmp_path, colour):
    # Enough pixels for more than one block of deflate.
    pixels, settings = photo(150, 160), SweepSettings(ranks=[5], colour=colour)
    tab = visit(slider_page(pixels, settings))
    plain = {name: drawn(tab, name) for name in ("original", "rebuilt", "error")}
    tab = visit(slider_page(saved(pixels, tmp_path, icc_profile=WIDE_GAMUT), settings))
    for name in "original", "rebuilt":
        image, srgb = Image.fromarray(plain[name].astype(np.uint8)), ImageCms.createProfile("sRGB")
        expected = np.asarray(ImageCms.profileToProfile(image, io.BytesIO(WIDE_GAMUT), srgb))
        assert np.abs(drawn(tab, name) - expected).mean() < 1
        assert np.abs(plain[name] - expected).mean() > 10
    assert (drawn(tab, "error") == plain["error"]).all()


def test_a_huge_profile_is_left_out_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "_LARGEST_PROFILE", 100)
    page = slider_page(saved(photo(), tmp_path, icc_profile=WIDE_GAMUT))
    assert "colour profile is too large" in page.notes[0]
    png = base64.b64decode(re.search(r'image/png;base64,([^"]+)', page.html)[1])
    assert b"iCCP" not in png


def test_each_figure_is_marked_as_an_estimate_or_is_what_encode_gives():
    pixels, settings = sample("chelsea.png")[..., 1], {"max_k": 40}
    page = slider_page(pixels, SweepSettings(**settings))
    exact = slider_page(pixels, SweepSettings(**settings, exact=True))
    assert "≈ marks an estimate" in page.html
    assert "within 2%" not in page.html
    assert "≈" not in exact.html
    for point, real in zip(page.points, exact.points, strict=True):
        assert real.size == len(encode(pixels, real.k))
        assert point.estimated or point.size == real.size


VARIANTS = {
    "blocks": (photo(45, 61), {"block": 8}),
    "grey blocks": (photo(45, 61)[..., 0], {"block": 4}),
    "blocks with alpha": (SOURCES["alpha"], {"block": 5}),
    "ycbcr": (photo(), {"colour": "ycbcr"}),
    "ycbcr blocks": (photo(45, 61), {"colour": "ycbcr", "block": 6}),
    "grey": (photo(), {"colour": "grey"}),
    "grey of blocks": (photo(), {"colour": "grey", "block": 4}),
    "mnf": (SOURCES["cube"], {"mnf": True}),
    "flat mnf": (np.full((5, 20, 30), 7, np.uint16), {"mnf": True}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_agrees_with_its_sheet(visit, name):
    pixels, variant = VARIANTS[name]
    settings = SweepSettings(count=6, **variant)
    tab, points = visit(slider_page(pixels, settings)), sweep_ranks(pixels, settings).points
    for point in points[-1], points[0], points[len(points) // 2]:
        slide(tab, point.k)
        assert tab.locator("dd").all_inner_texts() == list(point.texts().values())
        assert np.abs(drawn(tab, "rebuilt") - point.preview).max() <= 2


@pytest.mark.parametrize("name", ["blocks", "ycbcr", "ycbcr blocks"])
def test_a_variant_shows_what_its_archives_decode_to(visit, name):
    pixels, variant = VARIANTS[name]
    page = slider_page(pixels, SweepSettings(**variant))
    before, after = (
        decode(
            encode(pixels, ranks if len(ranks) > 1 else ranks[0], precision="float32", **variant)
        )
        for ranks in (page.points[2].ranks, page.points[3].ranks)
    )
    slide(tab := visit(page), 4)
    assert np.abs(drawn(tab, "rebuilt") - after).max() <= 1
    assert correlation(drawn(tab, "component"), after.astype(int) - before) > 0.95
    slide(tab, len(page.points))
    assert (drawn(tab, "rebuilt") == pixels).all()


def test_a_page_of_blocks_shows_the_eigen_patch(visit):
    blocks = photo().reshape(6, 8, 8, 8, 3).swapaxes(1, 2).reshape(48, -1)
    slide(tab := visit(slider_page(photo(), SweepSettings(block=8))), 3)
    assert tab.is_visible("#patch")
    assert abs(correlation(drawn(tab, "patch"), PCA(3).fit(blocks).components_[2])) > 0.99
    assert not visit(slider_page(photo())).is_visible("#patch")


def test_eigen_patches_too_large_for_the_page_are_refused_with_a_way_out(monkeypatch):
    monkeypatch.setattr(page_module, "MOST_BYTES", 200_000)
    pixels = noise((256, 256, 3))
    with pytest.raises(OptionError, match=r"do not fit.*--max-k \d+ or a smaller --block"):
        slider_page(pixels, SweepSettings(block=32, crop=(0, 0, 64, 64)))
    page = slider_page(pixels, SweepSettings(block=32, crop=(0, 0, 64, 64), max_k=10))
    assert len(page.html.encode()) <= 200_000


def test_a_page_with_a_profile_works_in_a_notebooks_frame(browser, tmp_path):
    page = slider_page(saved(photo(), tmp_path, icc_profile=WIDE_GAMUT))
    with browser.new_page() as tab:
        tab.set_content(page._repr_html_())
        frame = tab.frame_locator("iframe")
        frame.locator("body[data-k]").wait_for()
        frame.locator("#more").click()
        frame.locator("body[data-k='11']").wait_for()
        assert frame.locator("#failure").is_hidden()
