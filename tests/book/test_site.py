"""The rendered site, in Chromium."""

import functools
from urllib.parse import unquote, urlsplit

import pytest
from books import ROOT, SLUGS, read_json
from bs4 import BeautifulSoup

NOT_PAGES = ("_static", "_sphinx_design_static", "slides")
UNSET_MATHS = """() => [...document.querySelectorAll('article .math')]
    .filter(m => !m.querySelector('mjx-container') || m.querySelector('mjx-merror, [style*=red]'))
    .map(m => m.textContent)"""


@functools.cache
def parsed(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


def pages(site):
    found = (path.relative_to(site) for path in sorted(site.rglob("*.html")))
    return [p.as_posix() for p in found if p.parts[0] not in (*NOT_PAGES, "index.html")]


def visit(page, url):
    page.goto(url)
    page.evaluate("() => window.MathJax?.startup?.promise")


def test_every_page_loads_offline_with_its_maths_and_fits_a_phone(site, page, address):
    page.set_viewport_size({"width": 375, "height": 700})
    assert {f"notebooks/{slug}.html" for slug in SLUGS} < set(pages(site))
    for name in pages(site):
        visit(page, address + name)
        assert page.evaluate(UNSET_MATHS) == [], name
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, name
        assert page.problems == [], name


def test_no_raw_markup_shows_and_every_picture_has_alt_text(site):
    for name in pages(site):
        article = BeautifulSoup((site / name).read_bytes(), "html.parser").find("article")
        if article and "api" not in name:
            assert all(image.get("alt") for image in article.select("img")), name
            for literal in article.select("pre, code, .math"):
                literal.decompose()
            assert not [m for m in ("$$", "**", ":::", "\\", "```") if m in article.text], name


def test_no_internal_link_is_dead(site):
    checked = 0
    for path in [*(site / name for name in pages(site)), *site.glob("slides/*.html")]:
        for tag in parsed(path).select("[href], [src]"):
            link = urlsplit(tag.get("href") or tag.get("src") or "")
            if not link.scheme:
                target = (path.parent / unquote(link.path)).resolve() if link.path else path
                assert target.is_file(), f"{path.name} links to {link.path}"
                if link.fragment:
                    assert parsed(target).find(id=unquote(link.fragment)), f"{path.name}: {link}"
                checked += 1
    assert checked > 100


@pytest.mark.parametrize("slug", SLUGS)
def test_each_slider_changes_its_picture(page, address, slug):
    visit(page, f"{address}notebooks/{slug}.html")
    assert page.locator("article mjx-container").count() > 0
    sliders = page.locator(".rb-slider").all()
    assert sliders
    for slider in sliders:
        picture = slider.locator("img:visible")
        seen = {picture.get_attribute("src")}
        for _ in range(frames := slider.locator("img").count()):
            slider.locator("input").press("ArrowRight")
            seen.add(picture.get_attribute("src"))
        assert len(seen) == frames > 1
        assert slider.locator("output").inner_text() == picture.get_attribute("data-value")
    assert page.problems == []


@pytest.mark.parametrize("slug", SLUGS)
def test_gallery_card_and_scoreboard_come_from_the_record(copy, site, slug):
    record = read_json(copy / "data" / "results" / f"{slug}.json")
    card = parsed(site / "notebooks" / f"{slug}.html").select_one(".rb-card")
    verdicts = [claim["verdict"] for claim in record["claims"] if claim["kind"] == "test"]
    assert [badge.text for badge in card.select("li .rb-badge")] == verdicts
    assert f"{record['run']['seconds'] / 60:.1f} minutes" in card.text
    assert record["fidelity"] in card.text
    rows = parsed(site / "book" / "scoreboard.html").select(".rb-verdicts tbody tr")
    for claim in record["claims"]:
        row = next(row for row in rows if row.text.startswith(claim["statement"]))
        assert row.select_one(".rb-badge").text == claim["verdict"]
        assert bool(row.svg) == bool(claim["interval"])
    assert parsed(site / "book" / "index.html").select(f".rb-tile[href$='{slug}.html'] img")


def test_search_finds_a_chapter(page, address):
    page.goto(f"{address}search.html?q=gossip")
    page.locator("#search-results a[href*='notebooks/dsgd']").first.wait_for()
    assert page.problems == []


def test_the_phone_menu_opens(page, address):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{address}book/index.html")
    page.locator("button.primary-toggle:visible").click()
    page.locator(".bd-sidebar-primary a:visible", has_text="Scoreboard").click()
    page.wait_for_url("**/scoreboard.html")
    assert page.problems == []


def test_the_site_names_no_path_of_the_machine(copy, site):
    assert not [name for name in pages(site) if str(copy.parent) in str(parsed(site / name))]


@pytest.mark.parametrize("slug", SLUGS)
def test_every_plain_result_reaches_the_page(site, slug):
    cells = read_json(ROOT / "notebooks" / f"{slug}.ipynb")["cells"]
    text = parsed(site / "notebooks" / f"{slug}.html").get_text()
    for output in (output for cell in cells for output in cell.get("outputs", [])):
        data = output.get("data", {"text/plain": output.get("text")})
        if list(data) == ["text/plain"]:
            assert "".join(data["text/plain"]).strip() in text
