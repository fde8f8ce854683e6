"""The page in headless Chromium, used as a person would use it."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, on_screen, serving
from kinmask import Review
from kinmask.masks import RLE, iou
from tests.review.scenes import DISC, DISC_AT, HEIGHT, SQUARE, SQUARE_AT, WIDTH, scene
from tests.runs.fakes import annotations, save

pytestmark = pytest.mark.skipif(
    not shutil.which("chromium"), reason="the review page's tests need `chromium` on the PATH"
)
expect.set_options(timeout=60_000)  # the first click may compile


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a tab on a review or an address. No tab may raise, or ask another server."""
    faults = []
    with (
        ExitStack() as servers,
        browser.new_context(viewport={"width": 1000, "height": 640}) as tabs,
    ):

        def open_tab(where):
            address = where if isinstance(where, str) else servers.enter_context(serving(where))
            origin = "/".join(address.split("/")[:3])
            page = tabs.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
            page.goto(address)
            return page

        yield open_tab
    assert not faults


def open_photo(page, name):
    page.locator(".tile", has_text=name).click()
    return settled(page)


def settled(page):
    expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")
    return page


def at(page, point):
    return on_screen(page, point, (WIDTH, HEIGHT))


def click(page, point):
    page.mouse.click(*at(page, point))
    settled(page)


def draw(page, start, end):
    page.mouse.move(*at(page, start))
    page.mouse.down()
    page.mouse.move(*at(page, end), steps=2)
    page.mouse.up()
    settled(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def shows(result, wanted):
    """Apart from the fake method's marks in the last rows."""
    return iou(result.mask[:100], wanted[:100]) > 0.85


def test_correct_undo_reload_improve_and_export(visit, review, out):
    page = visit(review)
    expect(page.locator("#left")).to_have_text("5 of 5 left")
    open_photo(page, "01.png")
    expect(page.locator("#partners img")).to_have_count(2)

    page.mouse.move(*at(page, DISC_AT))
    expect(page.locator("#hint")).to_contain_text("Click to add this")
    press(page, "]")
    expect(page.locator("#hint")).to_contain_text("Click to add proposal 1")
    press(page, "[")
    click(page, DISC_AT)
    expect(page.locator("#saved")).to_have_text("Saved")
    assert shows(Review(out)["01.png"], SQUARE | DISC)

    press(page, "s", "x")
    draw(page, (30, 40), (50, 60))
    assert shows(review["01.png"], DISC)
    press(page, "Control+z")
    assert shows(review["01.png"], SQUARE | DISC)

    page.reload()
    expect(page.locator("#status")).to_contain_text("Reviewed")
    expect(page.locator("#left")).to_have_text("4 of 5 left")
    press(page, "y")
    assert shows(review["01.png"], DISC)
    press(page, "z")

    before = {name: review[name] for name in review.left()}
    press(page, "i")
    expect(page.locator("#notice")).to_contain_text("come up next")
    assert all(review[name].partners[0] == "01.png" for name in before)
    press(page, "Enter")
    expect(page.locator("#name")).to_have_text(review.left()[0])
    expect(page.locator("#status")).to_contain_text("% changed")
    page.get_by_role("button", name="Undo improvement").click()
    expect(page.locator("#notice")).to_contain_text("earlier masks are back")
    assert {name: review[name] for name in before} == before

    press(page, "e")
    page.get_by_label("Reviewed photos only").check()
    page.get_by_role("button", name="Write files").click()
    expect(page.locator("#notice")).to_contain_text("Wrote 1 photo to")
    files = [json.loads(path.read_text()) for path in (out / "reviewed/coco").rglob("*.json")]
    (exported,) = (each for file in files for each in file["annotations"])
    assert RLE.from_coco(exported["segmentation"]) == review["01.png"].rle
    assert annotations(out)["01.png"][0][0][1] == exported["segmentation"]


def test_instances_strangers_and_the_zoomed_brush(visit, photos, cosegment):
    save(photos / "odd.png", scene(9, stranger=True))
    review = cosegment()
    page = visit(review)
    expect(page.locator(".tile").first).to_contain_text("Stranger")
    press(open_photo(page, "odd.png"), "r", "n")
    click(page, DISC_AT)
    press(page, "l")
    page.keyboard.type("ball")
    press(page, "Enter", "k")
    draw(page, (SQUARE_AT[0], 10), (SQUARE_AT[0], 90))
    assert [each.category for each in review["odd.png"].instances] == ["photos", "photos", "ball"]
    press(page, "3", "Delete", "m")
    assert len(review["odd.png"].instances) == 1 and shows(review["odd.png"], SQUARE)
    press(page, "o")
    expect(page.locator("#status")).to_contain_text("No object")

    press(page, "b", *"[" * 12, *"+" * 5)  # zooming keeps the middle of the photo where it is
    middle = at(page, (WIDTH / 2, HEIGHT / 2))
    page.mouse.click(middle[0] + 8, middle[1] + 8)
    settled(page)
    assert np.argwhere(review["odd.png"].mask).tolist() == [[HEIGHT // 2, WIDTH // 2]]


def test_a_second_tab_cannot_overwrite_the_first(visit, review):
    first = open_photo(visit(review), "01.png")
    second = settled(visit(first.url))
    press(first, "b")
    click(first, DISC_AT)
    saved = review["01.png"]
    press(second, "o")
    expect(second.locator("#notice")).to_contain_text("changed elsewhere")
    expect(second.locator("#saved")).to_have_text("Not saved")
    assert review["01.png"] == saved
    press(second, "o")
    assert not review["01.png"].instances


@contextmanager
def command_line_server(out):
    arguments = [sys.executable, "-m", "tests.runs.fakes", "review", out, "--no-browser"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(arguments, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.kill()


def test_a_server_killed_right_after_a_save_loses_nothing(visit, review, out):
    with command_line_server(out) as (process, address):
        page = open_photo(visit(address), "01.png")
        press(page, "b")
        click(page, DISC_AT)
        expect(page.locator("#saved")).to_have_text("Saved")
        process.kill()
    saved = Review(out)["01.png"]
    assert saved.reviewed and saved.mask[DISC_AT[::-1]]
    press(page, "o")
    expect(page.locator("#saved")).to_have_text("Not saved")

    with command_line_server(out) as (process, address):
        expect(visit(address).locator("#left")).to_have_text("4 of 5 left")
        process.terminate()
        assert process.wait() == 0
    assert annotations(out)["01.png"][0][0][1] == saved.rle.to_coco()


def test_names_full_of_html_stay_text(visit, photos, cosegment):
    markup = """<img src=x class=injected>"'&amp;<b class=injected>"""
    for seed in (20, 21):
        save(photos / markup / f"{markup}{seed}.png", scene(seed))
    page = visit(cosegment())
    page.locator("#groups").get_by_text(markup).click()
    expect(page.locator(".tile")).to_have_count(2)
    open_photo(page, f"{markup}20.png")
    expect(page.locator("#name")).to_have_text(f"{markup}/{markup}20.png")
    expect(page.get_by_label("Class")).to_have_value(markup)
    expect(page.locator("#partners img")).to_have_attribute("alt", f"{markup}/{markup}21.png")
    expect(page.locator(".injected")).to_have_count(0)


def test_the_gallery_builds_only_the_tiles_in_view(visit, review):
    run = review.stage.run
    replace(run, entries=[replace(run.entries[0], name=f"{n}.png") for n in range(10_000)]).save()
    page = visit(review)
    expect(page.locator("#left")).to_have_text("10,000 of 10,000 left")
    page.locator("#scroller").evaluate("scroller => scroller.scrollTo(0, 1e9)")
    expect(page.locator(".tile").last).to_contain_text("9999.png")
    assert page.locator(".tile").count() < 50
    page.get_by_role("radio", name="Cut-out").check()
    expect(page.locator(".tile img").last).to_have_attribute("src", re.compile("cutout"))


def test_outlines_enclose_exactly_the_masks_pixels(visit, review):
    masks = np.random.default_rng(0).random((4, 9, 7)) < np.reshape([0, 0.4, 0.8, 1], (4, 1, 1))
    filled = visit(review).evaluate(
        """async (allRuns) => {
          const { outline } = await import("./outline.js");
          return allRuns.map((runs) => {
            const context = new OffscreenCanvas(7, 9).getContext("2d");
            context.fill(outline({ width: 7, height: 9, runs }), "evenodd");
            return [...context.getImageData(0, 0, 7, 9).data.filter((_, at) => at % 4 === 3)];
          });
        }""",
        [RLE.from_dense(mask).counts.tolist() for mask in masks],
    )
    assert np.array_equal(np.reshape(filled, masks.shape), 255 * masks)
