"""The pretrained image encoders that the book reads."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from reprobook.data.hub import Model

__all__ = ["VISION_MODELS", "load_encoder", "load_vision_model", "siglip_tokens"]

VISION_MODELS = {
    "dinov2": Model(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        88,
        {
            "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
            "model.safetensors": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        },
    ),
    "dinov2-base": Model(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        346,
        {
            "config.json": "f7ff4cfa73d2f70647dbf6950541ad25d73082d54c2e7e9bded160c7656b2a70",
            "model.safetensors": "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        },
    ),
    "siglip": Model(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        815,
        {
            "config.json": "cd85b3d28829722820bcb89a2cfbb4160e55fd359249a3044da724166a8d9688",
            "model.safetensors": "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
            "tokenizer.json": "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
        },
    ),
}
_LENGTH, _END = 64, 1  # SigLIP was trained on texts padded to 64 tokens with its end token


def load_vision_model(name: str) -> nn.Module:
    """Return a Hugging Face model in float32 and evaluation mode. SigLIP has both its towers."""
    if name not in VISION_MODELS:
        raise ValueError(f"no vision model {name!r}; choose from {', '.join(VISION_MODELS)}")
    return load_encoder(str(VISION_MODELS[name].folder()))[0]


def load_encoder(source: str) -> tuple[Any, bool]:
    """Any image encoder, from the hub or a folder, and whether its pooler was trained.

    A classifier's checkpoint often lacks the pooler. Any other missing weight is an error.
    """
    import transformers

    log = transformers.utils.logging
    log.disable_progress_bar()  # bars leave widget state in a notebook
    verbosity = log.get_verbosity()
    log.set_verbosity_error()  # SigLIP's configuration warns about token ids that it never uses
    try:
        model, report = transformers.AutoModel.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True
        )
    finally:
        log.set_verbosity(verbosity)
    missing = [key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")]
    if untrained := sorted(key for key in missing if not key.startswith("pooler.")):
        raise ValueError(f"{source} has no weights for {untrained[0]}, so its features are random")
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
        model.config.mask_ratio = 0.0
    return model.eval(), not missing


def siglip_tokens(texts: Sequence[str]) -> Tensor:
    """Return SigLIP's token ids ``[len(texts), 64]``. This needs no sentencepiece."""
    from tokenizers import Tokenizer

    file = VISION_MODELS["siglip"].folder(weights=False) / "tokenizer.json"
    rows = [encoding.ids for encoding in Tokenizer.from_file(str(file)).encode_batch(list(texts))]
    for text, row in zip(texts, rows, strict=True):
        if len(row) > _LENGTH:
            raise ValueError(f"{text!r} has {len(row)} tokens, and SigLIP reads only {_LENGTH}")
    return torch.tensor([row + [_END] * (_LENGTH - len(row)) for row in rows])
