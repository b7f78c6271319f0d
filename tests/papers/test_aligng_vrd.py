import hashlib
import io
import pickle
import struct
import threading
from collections import OrderedDict
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from reprobook.data.store import DataUnavailable
from reprobook.experiments.aligng import vrd
from reprobook.experiments.aligng.vrd import visual_relationships


def as_python_2(value):
    """Python 2 wrote bytes as strings, and knew NumPy's modules by their old names."""

    def save_bytes(pickler, data):
        pickler.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    pickler = pickle._Pickler(stream := io.BytesIO(), protocol=2)
    pickler.dispatch = {**pickler.dispatch, bytes: save_bytes}
    pickler.dump(value)
    return stream.getvalue().replace(b"numpy._core", b"numpy.core")


def record(x, subjects=(0, 1, 1), objects=(1, 0, 1), predicates=([0], [0, 1], [1])):
    return {
        "boxes": np.array([[x, 0, 200, 1023], [5, 6, 7, 8]], dtype=np.uint16),
        "classes": np.array([1, 0], dtype=np.int32),
        "ix1": np.array(subjects, dtype=np.uint8),
        "ix2": np.array(objects, dtype=np.uint8),
        "rel_classes": list(predicates),
    }


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A publisher on loopback, for every test here. `publish` pins small files and serves them."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            running.asked.append(name := self.path[1:])
            if name not in running.files:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(running.files[name])

        def log_message(self, *_):
            pass

    def publish(test):
        train = [record(0), record(1), None, record(3, [0], [0], [[1]]), record(4), record(5)]
        running.files = {
            "train.pkl": as_python_2(train),
            "test.pkl": as_python_2(test),
            "obj.txt": b"sky\ntraffic light",
            "rel.txt": b"on\nnext to",
        }
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in running.files.items()}
        monkeypatch.setattr(vrd, "VRD", replace(vrd.VRD, files=hashes))

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        monkeypatch.setenv("REPROBOOK_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("REPROBOOK_DATA", str(tmp_path / "mine"))
        monkeypatch.setattr(vrd, "PUBLISHER", f"http://127.0.0.1:{running.server_port}")
        running.asked, running.publish = [], publish
        publish([record(9)])
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.filterwarnings("error")
def test_the_files_are_downloaded_once_and_read(server):
    (image,), objects, predicates = visual_relationships("test")
    assert (objects, predicates) == (["sky", "traffic light"], ["no relation", "on", "next to"])
    assert [part.tolist() for part in image] == [
        [[9, 0, 200, 1023], [5, 6, 7, 8]],
        [1, 0],
        [[0, 1, 1], [1, 1, 0], [1, 2, 0]],
    ]
    for split, expected in {"train": [1, 4], "validation": [0, 5]}.items():
        assert [boxes[0, 0] for boxes, *_ in visual_relationships(split).images] == expected
    assert server.asked == list(vrd.FILES)


def test_with_downloads_off_only_a_local_copy_is_used(server, tmp_path):
    with pytest.raises(DataUnavailable, match=r"non-commercial.*switched off"):
        visual_relationships("train", download=False)
    (folder := tmp_path / "mine" / "vrd").mkdir(parents=True)
    for name, content in server.files.items():
        (folder / name).write_bytes(content)
    assert len(visual_relationships("train", download=False).images) == 2
    assert not server.asked


def test_a_changed_file_is_never_unpickled(server, monkeypatch):
    server.files["test.pkl"] = as_python_2([record(8)])
    monkeypatch.setattr(vrd, "_ArraysOnly", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(DataUnavailable, match=r"test\.pkl is corrupt"):
        visual_relationships("test")


def test_a_missing_file_is_unavailable(server):
    del server.files["rel.txt"]
    with pytest.raises(DataUnavailable, match="cannot be reached"):
        visual_relationships("train")


@pytest.mark.parametrize(
    ("content", "named"), [(OrderedDict(), "OrderedDict"), (np.array([None]), "object")]
)
def test_only_lists_dicts_and_integer_arrays_are_read(server, content, named):
    server.publish([content])
    with pytest.raises(pickle.UnpicklingError, match=named):
        visual_relationships("test")


def test_an_unknown_split_is_refused():
    with pytest.raises(ValueError, match="not 'dev'"):
        visual_relationships("dev")
