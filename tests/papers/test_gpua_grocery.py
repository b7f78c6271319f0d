import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from reprobook.data.store import DataUnavailable
from reprobook.experiments.gpua import grocery as module
from reprobook.experiments.gpua.grocery import Product, grocery

CHOSEN = {
    "classes.csv": b"name,id,kind,kind id\nAnjou,0,Pear,0\nKiwi,1,Kiwi,1\n",
    "train.txt": b"train/a.jpg, 0, 0\ntrain/spare.jpg, 0, 0\ntrain/k.jpg, 1, 1\n",
    "test.txt": b"test/a.jpg, 0, 0\ntest/k.jpg, 1, 1\n",
    **{f"{split}/{x}.jpg": f"{split} {x}".encode() for split in ("train", "test") for x in "ak"},
}
PRODUCTS = [
    Product("Anjou", "Pear", [b"train a"], [b"test a"]),
    Product("Kiwi", "Kiwi", [b"train k"], [b"test k"]),
]


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(f"GroceryStoreDataset-{module.COMMIT}/dataset/{name}", content)
    return packed.getvalue()


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    """The file that a publisher on loopback serves."""
    (path := tmp_path / "archive" / f"{module.COMMIT}.zip").parent.mkdir()
    path.write_bytes(zipped(CHOSEN | {"train/spare.jpg": b"spare"}))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("REPROBOOK_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("REPROBOOK_DATA", str(tmp_path / "mine"))
        monkeypatch.setattr(module, "PUBLISHER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(module, "COUNTS", {"train": 1, "test": 1})
        monkeypatch.setattr(module, "DIGEST", hashlib.sha256(b"".join(CHOSEN.values())).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield path
        server.shutdown()


def test_the_archive_is_fetched_once_and_only_the_chosen_files_are_kept(archive, tmp_path):
    assert grocery() == PRODUCTS
    archive.unlink()
    assert grocery() == PRODUCTS
    assert not list(tmp_path.rglob("spare.jpg"))


def test_a_readers_own_copy_needs_no_publisher(archive, tmp_path):
    archive.unlink()
    for name, content in CHOSEN.items():
        (path := tmp_path / "mine" / "grocery" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert grocery() == PRODUCTS
    path.write_bytes(b"changed")
    with pytest.raises(DataUnavailable, match=r"missing or damaged.*cannot be reached"):
        grocery()


def test_a_damaged_cache_is_fetched_again(tmp_path):
    grocery()
    next((tmp_path / "cache").rglob("k.jpg")).write_bytes(b"damaged")
    assert grocery() == PRODUCTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(CHOSEN | {"test/k.jpg": b"changed"}), "SHA-256"),
        (zipped(CHOSEN)[:-40], "not a zip file"),
        (zipped({}), "classes.csv"),
    ],
    ids=["changed", "truncated", "empty"],
)
def test_a_wrong_archive_is_refused_and_not_kept(archive, tmp_path, content, cause):
    archive.write_bytes(content)
    with pytest.raises(DataUnavailable, match=cause):
        grocery()
    assert not list((tmp_path / "cache").rglob("*.jpg"))
