"""What a visitor does, in Chromium, on a made-up book that has every kind of verdict."""

import csv
import io
import re

import pytest
from books import reprobook, succeed
from made_up import FINDINGS, LIVE, REPLY, made_up_book
from visits import DESKTOP, PHONE, faults, on_screen, serving, visit

both_sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """By whether the book has an address. The one that has is a checkout of the library."""
    folder = tmp_path_factory.mktemp("sites")
    made_up_book(folder / "none")
    root = made_up_book(folder / "hosted", "https://github.com/OWNER/NAME")
    (root / "src" / "reprobook").mkdir(parents=True)
    author = ("-c", "user.name=test", "-c", "user.email=")
    for command in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Test")):
        succeed("git", *command, cwd=root)
    with serving(folder) as address:
        for name in ("none", "hosted"):
            reprobook(folder / name, "build", "--no-run")
        yield {name: f"{address}{name}/_build/html/" for name in ("none", "hosted")}


@pytest.fixture
def go(page, sites):
    def go(name, size=DESKTOP, site="none"):
        page.set_viewport_size(size)
        visit(page, sites[site] + name)

    page.on("dialog", lambda dialog: (page.problems.append("a script ran"), dialog.dismiss()))
    yield go
    assert page.problems == []


def texts(within, selector):
    return [
        " ".join(t.split()) for t in within.locator(selector).filter(visible=True).all_inner_texts()
    ]


def download(page, link):
    response = page.request.get(link.evaluate("a => a.href"))
    assert response.ok
    return response


def test_a_tile_has_the_name_its_findings_and_only_the_papers_headlines(page, go):
    go("book/index.html")
    alpha, beta, gamma = page.locator(".rb-paper-tile").all()
    assert texts(alpha, "b, p") == [
        "WideNet",
        "Wide layers help. Deep ones hurt <script>alert(1)</script>, unlike in the paper.",
        "The paper's claims 1 supported 1 opposite (did not repeat) 1 no gain",
    ]
    assert texts(beta, ".rb-tally")[0].startswith("On our reconstruction 1 supported")
    assert texts(gamma, "p") == ["Does gamma work?", "provisional: 5 tests in no total"]
    page.get_by_role("switch").check()
    assert texts(alpha, "p") == ["Does alpha work?"]


@both_sizes
def test_a_chapter_opens_with_its_paper_findings_and_headline_verdicts(page, go, size):
    go("notebooks/alpha.html", size)
    card = page.locator(".rb-first")
    assert texts(card, "cite, .rb-found") == ["On the Breadth of Networks", FINDINGS]
    assert "Ada Lovelace and Kurt Gödel" in card.inner_text()
    assert texts(card, ".rb-badge") == ["supported", "opposite", "no gain", "opposite"]
    assert texts(card, ".rb-mark") == ["did not repeat: inconclusive on fresh seeds"]
    assert on_screen(card.locator(".rb-found" if size == PHONE else ".rb-claims"))
    assert texts(page, "#claim-deep .rb-mark") == texts(card, ".rb-mark")
    card.locator(".rb-claims a").first.click()
    page.wait_for_function("scrollY > 0")
    assert on_screen(page.get_by_alt_text("Other axes"))


def test_a_provisional_test_says_so_on_the_card_in_the_prose_and_in_the_table(page, go):
    go("notebooks/gamma.html")
    page.get_by_text("Show the provisional tests").click()
    badges = texts(page, "article .rb-badge")
    assert len(badges) == 1 + 5 + 5
    assert all(badge.startswith("provisional: ") for badge in badges)
    assert "It is provisionally supported" in page.locator("#results").inner_text()
    assert "repeated" not in page.locator(".rb-first").inner_text()
    assert len(texts(page, ".rb-mark")) == 2


def test_the_switch_hides_every_outcome_and_is_remembered(page, go):
    go("notebooks/alpha.html")
    page.get_by_role("switch").check()
    for name in ("notebooks/alpha.html", "notebooks/gamma.html"):
        go(name)
        assert not re.search("supported|Wide layers", page.locator("body").inner_text())
        assert page.get_by_role("heading", name="The idea").is_visible()
    page.get_by_role("switch").uncheck()
    assert page.locator("#verdict-table").is_visible()
    go("notebooks/alpha.html?findings=hidden")
    assert page.locator(".rb-found").is_hidden()


@both_sizes
@pytest.mark.parametrize("site", ["none", "hosted"])
def test_the_card_gives_three_steps_that_work(page, go, site, size):
    go("notebooks/alpha.html", size, site)
    page.get_by_text("downloads 1,910 MB").click()
    steps = page.locator(".rb-run")
    assert len(texts(steps, "li")) == 3
    notebook = download(page, steps.get_by_role("link", name="the notebook")).text()
    if site == "hosted":
        link = steps.get_by_role("link", name="Open in Colab").get_attribute("href")
        assert link.endswith("/github/OWNER/NAME/blob/gh-pages/colab/alpha.ipynb")
        assert "git+https://github.com/OWNER/NAME@" in notebook
        assert "wheel" not in steps.inner_text()
    else:
        assert "You need both" in steps.inner_text()
        assert download(page, steps.get_by_role("link", name="wheel")).body()[:2] == b"PK"
    go("book/methods.html", size, site)
    source = "git+https://github.com/OWNER/NAME@" if site == "hosted" else ".whl"
    assert source in page.locator("article pre").inner_text()
    assert page.locator("article a[href$='.whl']").count() == (site == "none")


def test_the_card_and_the_weeks_link_to_the_teaching_files_and_the_recipe(page, go):
    for name, within in (("book/teaching", "td"), ("notebooks/alpha", ".rb-first")):
        go(f"{name}.html")
        for text in ("Slides", "Student notebook", "Assignment", "Handout"):
            download(page, page.locator(within).get_by_role("link", name=text))
    page.locator(".rb-first").get_by_role("link", name="Alpha in your tools").click()
    page.get_by_text("Run it in Colab").click()
    assert "trimesh" in download(page, page.get_by_role("link", name="the notebook")).text()
    go("book/methods.html")
    assert texts(page, ".rb-recipes a") == ["Alpha in your tools"]


@both_sizes
def test_each_total_opens_the_tests_that_it_counts(page, go, size):
    go("book/closing.html", size)
    closing = texts(page, ".rb-totals")
    links = page.locator(".rb-totals a").evaluate_all("all => all.map(a => [a.href, a.text])")
    assert len(links) == 4 + 4 + 1 + 1
    for address, text in links:
        visit(page, address)
        rows = texts(page, "tr[data-claim] .rb-badge")
        assert len(rows) == int(re.search(r"\d+", text)[0])
        assert all(row.startswith("provisional") == ("provisional" in text) for row in rows)
    assert texts(page, ".rb-totals") == closing


@both_sizes
def test_the_scoreboard_filters_and_leads_to_the_evidence(page, go, size):
    go("book/scoreboard.html", size)
    assert texts(page, ".rb-paper b, .rb-paper cite")[:2] == [
        "WideNet",
        "On the Breadth of Networks",
    ]
    assert texts(page, "tr[data-claim]") == []
    page.get_by_label("On fresh seeds").select_option("no")
    page.get_by_label("Part").first.select_option("First part")
    page.reload()
    assert "repeated=no&part=First+part" in page.url
    assert [t.split()[1:3] for t in texts(page, "tr[data-claim]")] == [
        ["alpha,", "deep"],
        ["beta,", "deep"],
    ]
    assert texts(page, ".rb-shown") == ["2 tests in 2 papers. Show all"]
    go("book/scoreboard.html?verdict=negligible&whose=paper", size)
    page.locator("tr[data-claim] a").filter(visible=True).click()
    page.wait_for_selector("html[data-settled]:has(#claim-extra)")
    assert on_screen(page.locator("#claim-extra"))  # no finding names it, and its table is folded


def test_checks_wear_no_badge_and_the_data_download(page, go):
    go("book/scoreboard.html")
    assert page.locator("tr[data-claim=learned]").count() == 3
    assert page.locator("tr[data-claim=learned] .rb-badge").count() == 0
    record, runs = (download(page, a) for a in page.locator(".rb-paper a[download]").all()[:2])
    assert record.json()["findings"] == FINDINGS
    assert runs.text().endswith("loss,1.5\n")
    table = download(page, page.get_by_role("link", name="Every test")).text()
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["id"] == "deep"]
    assert [(r["whose"], r["counted"], r["on_fresh_seeds"]) for r in rows] == [
        ("paper", "True", "inconclusive"),
        ("reconstruction", "True", "inconclusive"),
        ("paper", "False", "inconclusive"),
    ]


@both_sizes
def test_search_lands_on_the_passage(page, go, size):
    go("search.html?q=betaish+quokka", size)
    page.locator(".rb-results ul a").first.click()
    passage = page.locator(".rb-landed")
    assert passage.inner_text().startswith("The betaish quokka")
    page.wait_for_selector("html[data-settled]")
    assert on_screen(passage)


@pytest.mark.parametrize("query", ["WideNet", "breadth of networks", "Godel", "2601.01234"])
def test_search_puts_a_papers_own_chapter_first(page, go, query):
    go(f"search.html?q={query}")
    assert page.locator(".rb-results h2 a").first.inner_text() == f"Alpha: a title {LIVE}"


def test_text_stays_text(page, go):
    go("notebooks/alpha.html")
    assert texts(page, ".rb-table td")[-2:] == [REPLY, LIVE]
    for shown in ("h1", "figcaption", ".rb-table > p", ".rb-table th:last-child", ".rb-found"):
        assert LIVE in texts(page, f"article {shown}")[0]
    for name in ("book/index", "book/scoreboard", "book/closing", "notebooks/beta"):
        go(f"{name}.html")
        assert page.locator("script", has_text="alert(1)").count() == 0


def test_on_a_phone_what_is_too_wide_says_so_and_scrolls(page, go):
    go("notebooks/alpha.html", PHONE)
    for wide in ("div.math", "span.math.rb-long", ".rb-table > div"):
        assert page.locator(wide).evaluate("e => e.previousSibling.matches('.rb-hint')")
        assert page.locator(wide).locator("xpath=preceding-sibling::*[1]").is_visible()
        assert page.locator(wide).evaluate("e => (e.scrollLeft = 50, e.scrollLeft)") == 50
    caption = page.locator(".rb-table > p").bounding_box()
    assert caption["x"] + caption["width"] <= PHONE["width"]
    page.set_viewport_size(DESKTOP)  # as when a phone is turned
    page.locator(".rb-hint + div.math").wait_for(state="detached")
    assert page.locator(".rb-hint + .math, .math.rb-scrolls").count() == 0


def test_on_a_phone_figures_enlarge_and_the_drawer_closes(page, go):
    go("notebooks/alpha.html", PHONE)
    for index in (0, 1):
        page.get_by_role("button", name="Enlarge").nth(index).click()
        if index:
            page.locator("dialog input[type=range]").press("ArrowRight")
        assert page.locator("dialog img:visible").bounding_box()["width"] >= 700
        page.get_by_role("button", name="Close").click()
    assert page.locator("figure .rb-slider output").inner_text() == "a much longer name"
    page.locator("button.secondary-toggle").click()
    page.locator("dialog[open] a", has_text="Discussion").click()
    assert page.locator("dialog[open]").count() == 0
    page.wait_for_function("document.querySelector('#discussion').getBoundingClientRect().y < 200")


@both_sizes
def test_a_sliders_track_stays_put(page, go, size):
    go("notebooks/alpha.html", size)
    track = page.locator(".rb-slider input")
    before = track.bounding_box()["x"]
    track.press("ArrowRight")
    assert track.bounding_box()["x"] == before


def test_a_second_clip_stops_the_first_and_its_answer_is_folded(page, go):
    go("notebooks/alpha.html")
    page.get_by_role("heading", name="The idea").click()  # a browser plays only after a gesture
    for clip in page.locator("audio").all():
        clip.evaluate("clip => clip.play()")
    assert page.locator("audio").evaluate_all("all => all.map(a => a.paused)") == [True, False]
    assert "The answer" not in page.locator(".rb-audio").inner_text()


@pytest.mark.parametrize(("theme", "size"), [("light", DESKTOP), ("dark", PHONE)])
def test_axe_finds_no_serious_fault(page, go, theme, size):
    page.emulate_media(color_scheme=theme)
    names = ("book/index.html", "book/scoreboard.html?repeated=no", "book/closing.html")
    for name in (*names, "notebooks/alpha.html", "notebooks/gamma.html", "search.html?q=quokka"):
        go(name, size)
        assert page.evaluate("document.documentElement.dataset.theme") == theme
        assert faults(page) == [], name
    go("notebooks/alpha.html", size)
    for output in page.locator(".text_html").all():  # no bright slab in the dark
        colour = output.evaluate("e => getComputedStyle(e).backgroundColor")
        assert theme == "light" or colour == "rgba(0, 0, 0, 0)"
