"""The local chat model against one prompt at a time, and the BFCL grader against the official."""

import importlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from reprobook.blocks.chat import Call, LocalChat
from reprobook.blocks.precision import precision
from reprobook.data.bfcl import BFCL, CATEGORIES, FILE, bfcl_tasks
from reprobook.data.language_models import load_language_model
from reprobook.experiments.bfcl_audio.tasks import speakable_tasks
from reprobook.papers.bfcl_audio import first_fault

from .timing import Row, speed_up

SYSTEM = (
    "You work at a help desk, and are the first to read each request. Say in two or three "
    "sentences what the customer wants, which facts they have given, and what is still missing. "
    "Do not invent prices, dates or names. If the request is unclear, ask one short question."
)


def chat() -> Iterator[Row]:
    """Up to 32 tokens from SmolLM2-135M for each of 16 BFCL requests, after one system turn."""
    ours, model = LocalChat("smollm2-135m"), load_language_model("smollm2-135m")
    tokenizer = ours.load()[1]
    dialogues = [
        [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task.request}]
        for task in speakable_tasks("validation")[:16]
    ]

    @torch.no_grad()
    def one_at_a_time() -> None:
        for turns in dialogues:
            ids = tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            model.generate(**ids, max_new_tokens=32, do_sample=False)

    work = f"Local chat model, 16 prompts, {precision('cpu')}"
    yield speed_up(work, lambda: ours.many(dialogues, max_tokens=32), one_at_a_time, 5, rounds=1)


def _official_checker() -> Any:
    """From the published wheel, without its table of vendors' clients."""
    table = SimpleNamespace(MODEL_CONFIG_MAPPING={"ours": SimpleNamespace(underscore_to_dot=False)})
    with tempfile.TemporaryDirectory() as folder:
        (wheel := Path(folder, FILE)).write_bytes(BFCL.read(FILE))
        sys.modules["bfcl_eval.constants.model_config"] = table
        with patch.object(sys, "path", [str(wheel), *sys.path]):
            return importlib.import_module("bfcl_eval.eval_checker.ast_eval.ast_checker")


def _first_accepted(options: Any) -> Any:
    if isinstance(options, list):
        return list(map(_first_accepted, options))
    if not isinstance(options, dict) or not all(type(o) is list for o in options.values()):
        return options
    return {key: _first_accepted(o[0]) for key, o in options.items() if o and o[0] != ""}


def grader() -> Iterator[Row]:
    """Every single-turn Python task, with a right answer and with one whose values are text."""
    checker, cases = _official_checker(), []
    for category in CATEGORIES[:-1]:
        for task in bfcl_tasks(category):
            gold = task["ground_truth"]
            right = [(name, _first_accepted(o)) for call in gold[::-1] for name, o in call.items()]
            wrong = [(name, {k: f"{v}?" for k, v in given.items()}) for name, given in right]
            for made in (right, wrong):
                calls, theirs = [Call(*call) for call in made], [dict([call]) for call in made]
                cases.append((calls, theirs, gold, task["function"], category))

    def ours() -> list[bool]:
        return [first_fault(calls, gold, tools) is None for calls, _, gold, tools, _ in cases]

    def official() -> list[bool]:
        check, python = checker.ast_checker, checker.Language.PYTHON
        return [check(t, made, gold, python, c, "ours")["valid"] for _, made, gold, t, c in cases]

    yield speed_up(f"BFCL grader, {len(cases):,} answers", ours, official, 1, rounds=9)
