"""The pretrained language models that the book reads."""

from types import ModuleType
from typing import Any

import torch
from torch import nn

from reprobook.data.hub import Model

__all__ = ["LANGUAGE_MODELS", "load_language_model", "load_tokenizer"]

_GPT2_TOKENIZER = {
    "tokenizer.json": "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6",
    "tokenizer_config.json": "5e04eb606e3a1583530a42e36c2a6b6615c86f34fe77e44d9ddeb43ff940931f",
}
_SMOLLM2_TOKENIZER = {
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
}
LANGUAGE_MODELS = {
    "distilgpt2": Model(
        "distilbert/distilgpt2",
        "2290a62682d06624634c1f46a6ad5be0f47f38aa",
        353,
        {
            "config.json": "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a",
            "model.safetensors": "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
            **_GPT2_TOKENIZER,
        },
    ),
    "gpt2": Model(
        "openai-community/gpt2",
        "607a30d783dfa663caf39e06633721c8d4cfcd7e",
        551,
        {
            "config.json": "0daed7749b4f02b8f76240d5444551d7b08712dab4d0adb8239c56ba823bb7b4",
            "model.safetensors": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
            **_GPT2_TOKENIZER,
        },
    ),
    "gpt2-medium": Model(
        "openai-community/gpt2-medium",
        "6dcaa7a952f72f9298047fd5137cd6e4f05f41da",
        1520,
        {
            "config.json": "ef1a44d889ad1a0acc7731c78134f1b87d2d222f110e97dd10fd4117331caf22",
            "model.safetensors": "fc5a354a19255ad494f3d71549390baca1ccf61d1d822b9408971705c687c9cd",
            **_GPT2_TOKENIZER,
        },
    ),
    "gpt2-large": Model(
        "openai-community/gpt2-large",
        "32b71b12589c2f8d625668d2335a01cac3249519",
        3247,
        {
            "config.json": "7fccdcfd6622055342a734c663ee0b61ff4fd697f42467595df0bf4448c8c170",
            "model.safetensors": "5f47f3e12f91cd33b662ce7e433b6150ad5512b5884a2cee961b50e9c3bbebce",
            **_GPT2_TOKENIZER,
        },
    ),
    "smollm2-135m": Model(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        272,
        {
            "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
            "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
            **_SMOLLM2_TOKENIZER,
        },
    ),
    "smollm2-360m": Model(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "a10cc1512eabd3dde888204e902eca88bddb4951",
        727,
        {
            "config.json": "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee",
            "model.safetensors": "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
            **_SMOLLM2_TOKENIZER,
        },
    ),
    "smollm2-1.7b": Model(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "31b70e2e869a7173562077fd711b654946d38674",
        3423,
        {
            "config.json": "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
            "model.safetensors": "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
            **_SMOLLM2_TOKENIZER,
        },
    ),
}


def _pin(name: str) -> Model:
    if name not in LANGUAGE_MODELS:
        raise ValueError(f"no language model {name!r}; choose from {', '.join(LANGUAGE_MODELS)}")
    return LANGUAGE_MODELS[name]


def _transformers() -> ModuleType:
    import transformers

    transformers.utils.logging.disable_progress_bar()  # bars leave widget state in a notebook
    return transformers


def load_language_model(
    name: str, trained: bool = True, dtype: torch.dtype = torch.float32
) -> nn.Module:
    """Return a Hugging Face causal model in evaluation mode.

    With ``trained=False`` its weights are drawn afresh from torch's global generator.
    """
    library = _transformers()
    folder = _pin(name).folder(weights=trained)
    if trained:
        model = library.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    else:
        config = library.AutoConfig.from_pretrained(folder)
        model = library.AutoModelForCausalLM.from_config(config, dtype=dtype)
    return model.eval()


def load_tokenizer(name: str) -> Any:
    """Return the model's Hugging Face tokenizer."""
    return _transformers().AutoTokenizer.from_pretrained(_pin(name).folder(weights=False))
