"""Boxes and relations of the Visual Relationship Detection data set, for non-commercial use."""

import io
import pickle
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reprobook.data.sources import address
from reprobook.data.store import Dataset, DataUnavailable

COMMIT = "f37b93737d4fcafc98f87eb2b72eb8e422e2d46e"
PUBLISHER = f"https://raw.githubusercontent.com/GriffinLiang/vrd-dsr/{COMMIT}/data/vrd"
FILES = {
    "train.pkl": "0defc175557fe2632e768f8f905f0a0d35919e6eb12f99b2794086089848939e",
    "test.pkl": "bdbbc31cd3de030b4addfe772a62bb7ef4b6035e63530eb690a4f1cd632d87ec",
    "obj.txt": "db994a0a5ffbe2d4dfb0713b00caae351c9cbaf4d4bd22db65e44afa9bacddfe",
    "rel.txt": "184ecf74781fc3b65228e3e76a4f8a5751512912a069afa984d20e7dfde09fd1",
}
VRD = Dataset(
    "vrd",
    FILES,
    [lambda: {file: address(f"{PUBLISHER}/{file}") for file in FILES}],
    f"Get {', '.join(FILES)} from https://github.com/GriffinLiang/vrd-dsr/tree/{COMMIT}/data/vrd, "
    "which allows non-commercial use only.",
)
SPLITS = {"train": "train.pkl", "validation": "train.pkl", "test": "test.pkl"}
EVERY = 5  # every fifth record of the training file is for validation


class Annotations(NamedTuple):
    """Images, and the names of the object classes and of the predicates.

    An image is its boxes [n, 4] as (x1, y1, x2, y2) in pixels, their classes [n], and triplets
    [m, 3] of (subject's row, predicate, object's row). Predicate 0 is "no relation".
    """

    images: list[tuple[Tensor, Tensor, Tensor]]
    objects: list[str]
    predicates: list[str]


def _integer_dtype(code: str, *_: object) -> np.dtype:
    if (dtype := np.dtype(code, copy=True)).kind not in "iu":
        raise pickle.UnpicklingError(f"VRD holds arrays of integers, and not of {dtype}")
    return dtype


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "numpy.core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
            "numpy.ndarray": np.ndarray,
            "numpy.dtype": _integer_dtype,
        }
        if (wanted := f"{module}.{name}") not in allowed:
            raise pickle.UnpicklingError(f"VRD holds lists, dicts and arrays, and not {wanted}")
        return allowed[wanted]


def _no_download() -> dict[str, bytes]:
    raise DataUnavailable("downloading is switched off")


def visual_relationships(split: str, *, download: bool = True) -> Annotations:
    """Return the "train", "validation" or "test" images. The first two share the training file.

    Triplets that relate a box to itself are left out, and so are images with no other triplet.
    Boxes are listed in the order of their first triplet, so their order gives answers away.
    Without ``download``, only ``REPROBOOK_DATA`` and the cache are searched.
    """
    if split not in SPLITS:
        raise ValueError(f"VRD has the splits {', '.join(SPLITS)}, not {split!r}")
    files = VRD if download else replace(VRD, sources=[_no_download])
    records = _ArraysOnly(io.BytesIO(files.read(SPLITS[split])), encoding="latin1").load()
    images = []
    for index, record in enumerate(records):
        if not record or (split != "test" and (index % EVERY == 0) != (split == "validation")):
            continue
        pairs = zip(*(record[key].tolist() for key in ("ix1", "ix2")), strict=True)
        triplets = [
            (s, predicate + 1, o)
            for (s, o), predicates in zip(pairs, record["rel_classes"], strict=True)
            for predicate in predicates
            if s != o
        ]
        if triplets:
            boxes = torch.from_numpy(record["boxes"].astype(np.float32))
            classes = torch.from_numpy(record["classes"].astype(np.int64))
            images.append((boxes, classes, torch.tensor(triplets)))
    objects, predicates = (files.read(f).decode().splitlines() for f in ("obj.txt", "rel.txt"))
    return Annotations(images, objects, ["no relation", *predicates])
