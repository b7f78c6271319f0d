"""The local back end on tiny models: chat templates, thoughts and batches."""

import random
from unittest.mock import patch

import pytest
import torch

from reprobook.blocks.chat import Call, ChatError, LocalChat, ask_all, greedy, local, widening
from reprobook.blocks.chat.templates import chat_prompt

BRIEF = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
TOOLS = [{"name": "timer", "description": "", "parameters": {"type": "object"}}]
EACH = "{% for m in messages %}BODY{% endfor %}"
TURN = "[{{ m.role }}]{{ m.content }}"
PLAIN = EACH.replace("BODY", TURN)
REFUSES = "{% if m.role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
CALLS = "{{ tools | tojson }}" + EACH.replace(
    "BODY", TURN + "{% for c in m.tool_calls or [] %}CALL{% endfor %}<end>"
)


@pytest.fixture
def tokenizer():
    """One token for each ASCII character, of which the first ends a reply."""
    from tokenizers import Tokenizer, decoders, models
    from transformers import PreTrainedTokenizerFast

    letters = Tokenizer(models.BPE({chr(i): i for i in range(128)}, []))
    letters.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=letters, eos_token="\0", chat_template=PLAIN)


def tiny(family, **changes):
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "intermediate_size": 16, "vocab_size": 128}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.5}
    ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = AutoConfig.for_model(family, **sizes, **ids, **changes)
        return AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    "body", [REFUSES + TURN, "{% if m.role != 'system' %}" + TURN + "{% endif %}"]
)
def test_a_template_that_refuses_or_drops_the_system_turn_gets_its_words(tokenizer, body):
    assert chat_prompt(tokenizer, BRIEF) == "[system]Be brief.[user]Hello"
    tokenizer.chat_template = EACH.replace("BODY", body)
    assert chat_prompt(tokenizer, BRIEF) == "[user]Be brief.\n\nHello"
    assert '"timer"' in chat_prompt(tokenizer, BRIEF, TOOLS)


def test_a_template_that_loses_a_turn_either_way_is_an_error(tokenizer):
    tokenizer.chat_template = "{{ messages[-1].content }}"
    with pytest.raises(ChatError, match="leaves out a turn"):
        chat_prompt(tokenizer, [BRIEF[1], {"role": "assistant", "content": "Hi"}, BRIEF[1]])


@pytest.mark.parametrize(
    ("template", "own"),
    [
        (CALLS.replace("CALL", "<tool_call>{{ c.function | tojson }}</tool_call>"), True),
        (CALLS.replace("CALL", "[TOOL_CALLS][{{ c.function | tojson }}]"), True),
        (CALLS.replace("CALL", "{{ c.function | tojson }}"), True),
        (CALLS.replace("CALL", "<call {{ c.function.name }} n=1>"), False),
        (CALLS.replace("CALL", "<call>{{ c.function | tojson }}</call>"), False),
        ("{# takes no tools #}" + PLAIN, False),
    ],
)
def test_a_template_keeps_its_own_tool_syntax_only_if_we_can_read_it(tokenizer, template, own):
    tokenizer.chat_template = template
    prompt = chat_prompt(tokenizer, BRIEF, TOOLS)
    assert '"timer"' in prompt and ("You can call these tools" not in prompt) == own


@pytest.mark.parametrize("opened", [False, True])
def test_a_local_model_finishes_its_thoughts(tokenizer, monkeypatch, opened):
    call = '<tool_call>{"name": "timer", "arguments": {"n": %d}}</tool_call>'
    wish = "<think>" * (not opened) + f"{call % 50}? No.</think>{call % 5}\0"
    tokenizer.chat_template = PLAIN + "<think>\n" * opened
    monkeypatch.setattr(local, "_load", lambda *_: (tiny("llama"), tokenizer))
    start = len(LocalChat().prompt(BRIEF, TOOLS))

    def write(model, prompts, limits, ends):
        pairs = zip(prompts, limits, strict=True)
        return [list(map(ord, wish[len(ids) - start :][:limit])) for ids, limit in pairs]

    monkeypatch.setattr(local, "greedy", write)
    reply = LocalChat()(BRIEF, TOOLS, max_tokens=16)
    assert (reply.calls, reply.cut_off) == ((Call("timer", {"n": 5}),), False)
    monkeypatch.setattr(local, "THINKING", 8)
    with pytest.raises(ChatError, match="cut off at 24 tokens"):
        LocalChat()(BRIEF, TOOLS, max_tokens=16)


@pytest.mark.parametrize("family", [*greedy.TREE_FAMILIES, "gpt2"])
def test_a_batch_writes_what_each_prompt_writes_alone(monkeypatch, family):
    model, rng = tiny(family, sliding_window=None), random.Random(0)
    prompts = [[5, 6, 7][: i % 4] + rng.choices(range(1, 128), k=1 + i) for i in range(7)]
    prompts, limits, ends = [*prompts, prompts[2]], [6, 1, 6, 3, 6, 6, 6, 4], set(range(16))
    alone = [greedy.plain(model, *pair, ends) for pair in zip(prompts, limits, strict=True)]
    assert greedy.greedy(model, prompts, limits, ends) == alone
    monkeypatch.setattr(greedy, "MOST_NODES", 12)
    assert greedy.greedy(model, prompts, limits, ends) == alone


def test_many_dialogues_get_the_replies_that_each_gets_alone(tokenizer, monkeypatch):
    model, chat = tiny("llama"), LocalChat()
    monkeypatch.setattr(local, "_load", lambda *_: (model, tokenizer))
    dialogues = [[BRIEF[0], {"role": "user", "content": text}] for text in ("b", "a a a", "abc")]
    replies = ask_all(chat, dialogues, max_tokens=5)
    assert replies == [chat(messages, max_tokens=5) for messages in dialogues]
    assert len({reply.text for reply in replies}) > 1 and any(r.cut_off for r in replies)
    assert ask_all(chat, []) == []
    (forced,) = ask_all(chat, dialogues[:1], max_tokens=3, opening=replies[0].text[:2])
    assert (forced.text, forced.tokens) == (replies[0].text, replies[0].tokens)


def test_bfloat16_weights_give_the_float32_logits_without_being_converted():
    model = tiny("llama", tie_word_embeddings=True)
    for weight in model.parameters():
        weight.data = weight.data.bfloat16().float()
    ids = torch.arange(9)[None]
    expected = model(ids).logits
    for weight in model.parameters():
        weight.data = weight.data.bfloat16()
    with patch.object(widening, "ROWS", 5):
        widening.compute_in_float32(model.model)
        torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=1e-4)
    assert model.model.layers[0].mlp.up_proj.weight.dtype == torch.bfloat16
