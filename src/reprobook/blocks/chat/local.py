"""A Hugging Face model on this machine, decoded greedily."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from reprobook.data.language_models import LANGUAGE_MODELS, load_language_model, load_tokenizer

from ..precision import precision
from .greedy import greedy
from .reasoning import open_mark
from .replies import (
    THINKING,
    ChatError,
    Message,
    Reply,
    Tool,
    check_finished,
    check_request,
    text_reply,
)
from .templates import chat_prompt
from .widening import compute_in_float32

__all__: list[str] = []


@lru_cache(maxsize=2)  # such as a team's model and its critic
def _load(name: str, device: str, bits: str) -> tuple[Any, Any]:
    dtype = torch.bfloat16 if bits == "bf16" else torch.float32
    if (name, device, bits) == ("smollm2-1.7b", "cpu", "fp32"):  # converting it would take 10 GB
        large = load_language_model(name, dtype=torch.bfloat16)
        compute_in_float32(large.get_submodule("model"))  # its head shares the embedding's weights
        return large, load_tokenizer(name)
    if name in LANGUAGE_MODELS:
        return load_language_model(name, dtype=dtype).to(device), load_tokenizer(name)
    import transformers

    transformers.utils.logging.disable_progress_bar()
    safely = {"trust_remote_code": False}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **safely)
        chosen = dtype if device == "cpu" else "auto"
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=chosen, **safely)
    except (OSError, ValueError) as error:
        raise ChatError(
            f"cannot load {name!r}. Give one of {', '.join(LANGUAGE_MODELS)}, a folder, or a "
            f"causal language model on the Hugging Face hub. What went wrong: {error}"
        ) from error
    return model.to(device).eval(), tokenizer


@dataclass(frozen=True)
class LocalChat:
    """``model`` is one of the book's pinned models, a folder, or a name on the Hugging Face hub.

    The weights are loaded at the first call and kept once for each process, so the object is
    cheap to send to a worker. They are in bfloat16 where the hardware has it.
    """

    model: str = "smollm2-360m"
    device: str = "cpu"

    def load(self) -> tuple[Any, Any]:
        """The Hugging Face model and tokenizer, for work that needs probabilities."""
        return _load(self.model, self.device, precision(self.device))

    def prompt(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> str:
        """The text that the model will continue."""
        check_request(messages, tools, 1)
        tokenizer = self.load()[1]
        try:
            return chat_prompt(tokenizer, messages, tools)
        except ChatError as error:
            raise ChatError(f"{self.model}: {error}") from None

    def __call__(
        self, messages: Sequence[Message], tools: Sequence[Tool] = (), max_tokens: int = 256
    ) -> Reply:
        return self.many([messages], tools, max_tokens)[0]

    def many(
        self,
        dialogues: Sequence[Sequence[Message]],
        tools: Sequence[Tool] = (),
        max_tokens: int = 256,
        opening: str = "",
    ) -> list[Reply]:
        """The reply to each dialogue. Llama-like models decode them together, which is quicker.

        Each reply is made to start with ``opening``, unless the template starts it with thoughts.
        """
        for messages in dialogues:
            check_request(messages, tools, max_tokens)
        prompts = [self.prompt(messages, tools) for messages in dialogues]
        marks = [open_mark(prompt) for prompt in prompts]
        begun = [mark or opening for mark in marks]
        texts = [p if mark else p + opening for p, mark in zip(prompts, marks, strict=True)]
        model, tokenizer = self.load()
        ids = [tokenizer.encode(text, add_special_tokens=False) for text in texts]
        starts, config = list(map(len, ids)), model.config.get_text_config()
        room = getattr(config, "max_position_embeddings", None) or sys.maxsize
        if max(starts, default=0) + max_tokens > room:
            raise ChatError(
                f"{max(starts, default=0)} tokens of prompt and {max_tokens} of reply do not fit "
                f"the {room} that {self.model} can hold"
            )
        ends = model.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}

        def reply(i: int) -> Reply:
            # Some tokenizers count <tool_call> as special, so only the end marks are dropped.
            text = tokenizer.decode([token for token in ids[i][starts[i] :] if token not in ends])
            cut_at = 0 if ids[i][-1] in ends else len(ids[i]) - starts[i]
            return text_reply(begun[i] + text, len(ids[i]), bool(tools), cut_at)

        def write(limits: dict[int, int]) -> None:
            written = greedy(model, [ids[i] for i in limits], list(limits.values()), ends)
            for i, tokens in zip(limits, written, strict=True):
                ids[i] += tokens

        rows = range(len(ids))
        write(dict.fromkeys(rows, max_tokens))
        thinking = [i for i in rows if (r := reply(i)).cut_off and (r.reasoning or not r.text)]
        write({i: min(THINKING, room - len(ids[i])) for i in thinking if len(ids[i]) < room})
        for i in thinking:
            check_finished(reply(i))
        return [reply(i) for i in rows]
