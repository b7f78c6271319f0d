"""The AlignG chapter, without VRD and with a made-up stand-in for it."""

from books import ROOT, copy_of_the_book, edit, reprobook

from reprobook.evidence import read_record
from reprobook.publish.book import Book
from reprobook.publish.notebook import read_notebook, tags
from reprobook.publish.runner.job import Job

ON_VRD = {"static", "pooling", "swap", "beats-table", "beats-tilted"}
MADE_UP = """
def visual_relationships(split, download):
    generator, images = torch.Generator().manual_seed(len(split)), []
    for i in range(60):
        corners = 500 * torch.rand(4, 2, generator=generator)
        triplets = torch.tensor([[0, 1 + i % 12, 1], [2, 1, 3]])
        classes = torch.randint(3, (4,), generator=generator)
        images.append((torch.cat([corners, corners + 200], 1), classes, triplets))
    return images, ["cat", "cup", "tree"], ["no relation", *(f"near {i}" for i in range(12))]


scoring.visual_relationships = visual_relationships
"""


def test_the_rest_of_the_chapter_runs_and_the_summary_names_what_is_untested(copy, tmp_path):
    assert Job.plan(Book(ROOT), "aligng", "quick").values["download"] is False
    empty = {name: str(tmp_path / name) for name in ("REPROBOOK_CACHE", "REPROBOOK_DATA")}
    summary = reprobook(copy, "run", "aligng", "--profile", "quick", "--out", tmp_path, **empty)
    record = read_record(tmp_path / "aligng.json")
    missing = [claim for claim in record["claims"] if not claim["effects"]]
    assert missing == [claim for claim in record["claims"] if claim["id"] in ON_VRD]
    assert 0 < len(missing) < len(record["claims"])
    assert all(f"{claim['id']} is untested: VRD" in summary for claim in missing)


def test_with_annotations_every_claim_has_effects(tmp_path):
    copy = copy_of_the_book(tmp_path / "book")
    cells = read_notebook(copy / "notebooks" / "aligng.ipynb").cells
    (setup,) = (i for i, cell in enumerate(cells) if "setup" in tags(cell))
    edit(copy, "aligng", setup, cells[setup].source + MADE_UP)
    reprobook(copy, "run", "aligng", "--profile", "quick", "--out", tmp_path)
    record = read_record(tmp_path / "aligng.json")
    assert all(claim["effects"] for claim in record["claims"])
