"""Fashion-MNIST, from Debian's package or from its publisher."""

import torch
from torch import Tensor

from reprobook.data.sources import address, debian_package, gunzipped
from reprobook.data.store import Dataset

__all__ = ["fashion_mnist"]

PUBLISHER = "https://github.com/zalandoresearch/fashion-mnist"
# Hashes of the decompressed files: Debian compresses them differently from the publisher.
FILES = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
SPLITS = {
    "train": ("train", slice(50_000)),
    "validation": ("train", slice(50_000, None)),
    "test": ("t10k", slice(None)),
}


def _from_publisher() -> dict[str, bytes]:
    names = [f"{file}.gz" for file in FILES]
    return gunzipped({n: address(f"{PUBLISHER}/raw/master/data/fashion/{n}") for n in names})


FASHION_MNIST = Dataset(
    "fashion-mnist",
    FILES,
    [lambda: gunzipped(debian_package("dataset-fashion-mnist")), _from_publisher],
    f"Get the four *-ubyte.gz files from {PUBLISHER}.",
)


def fashion_mnist(split: str) -> tuple[Tensor, Tensor]:
    """Return images (uint8, [N, 28, 28]) and labels (int64, [N]) of a split.

    "validation" is the last 10,000 images of the training file, and "train" the other 50,000.
    """
    if split not in SPLITS:
        raise ValueError(f"Fashion-MNIST has the splits {', '.join(SPLITS)}, not {split!r}")
    prefix, rows = SPLITS[split]

    def read(file: str, header: int) -> Tensor:
        content = bytearray(FASHION_MNIST.read(f"{prefix}-{file}-ubyte"))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header)

    return read("images-idx3", 16).view(-1, 28, 28)[rows], read("labels-idx1", 8)[rows].long()
