"""A frozen Llama model whose lower layers are remembered and whose top layers take adapters."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .llama import Llama
from .reader import Reader
from .trees import Tree, groups, pack, prefixes

Exchange = tuple[str, str]  # a prompt and an answer
PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj")


class Adapter(nn.Module):
    """Low-rank updates 2 B A to the attention projections of a model's top layers (LoRA)."""

    def __init__(self, model: "SplitModel", seed: int, rank: int = 16) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        self.A, self.B = nn.ParameterDict(), nn.ParameterDict()
        for i in model.upper:
            for name in PROJECTIONS:
                outputs, inputs = model.llama.weight(i, f"self_attn.{name}").shape
                noise = 2 * torch.rand(rank, inputs, generator=generator) - 1
                self.A[f"{name}{i}"] = nn.Parameter(noise / inputs**0.5)
                self.B[f"{name}{i}"] = nn.Parameter(torch.zeros(outputs, rank))
        self.to(model.device)

    def forward(self, x: Tensor, name: str) -> Tensor:
        return 2 * F.linear(F.linear(x, self.A[name]), self.B[name])


class SplitModel:
    """A frozen model, split below its ``top`` layers.

    No adapter can change what the lower layers make of a prefix, so that is computed once.
    """

    def __init__(self, llama: Llama, top: int) -> None:
        layers = range(llama.config["num_hidden_layers"])
        self.llama, self.lower, self.upper = llama, layers[:-top], layers[-top:]
        self.device, self._end = llama.embedding.device, llama.config["eos_token_id"]
        self._states: dict[bytes, Tensor] = {}
        self._encoded: dict[str, list[int]] = {}

    def read(self, exchanges: Sequence[Exchange]) -> None:
        """Run the lower layers on whatever is new in these (prompt, answer) pairs."""
        self._remember(self._sequences(exchanges))

    def respond(
        self, adapter: Adapter, exchanges: Sequence[Exchange]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Predict each answer, and its end token, after its prompt.

        Returns log-probabilities [U, V] at the U distinct places where a token is predicted. Then
        for each of the answers' tokens [B, T]: its place, its log-probability (0 at padding), and
        whether it is real.
        """
        answers = [[*self._encode(answer), self._end] for _, answer in exchanges]
        logits, places = self._logits(adapter, self._sequences(exchanges), list(map(len, answers)))
        tokens = pad_sequence([torch.tensor(a) for a in answers], True, -1).to(self.device)
        log_p, mask = logits.log_softmax(-1), tokens >= 0
        return log_p, places, log_p[places, tokens] * mask, mask

    @torch.no_grad()
    def log_probability(self, adapter: Adapter, exchanges: Sequence[Exchange]) -> Tensor:
        """The log-probability [B] of each whole answer, on the CPU."""
        sequences, total = self._sequences(exchanges), torch.zeros(len(exchanges))
        self._remember(sequences)
        for group in groups(sequences):
            total[group] = self.respond(adapter, [exchanges[i] for i in group])[2].sum(1).cpu()
        return total

    @torch.no_grad()
    def opening(self, adapter: Adapter, prompts: Sequence[str], word: str) -> Tensor:
        """The probability [B], on the CPU, that each reply starts with ``word``'s first token."""
        sequences, found = self._sequences([(p, "") for p in prompts]), torch.zeros(len(prompts))
        self._remember(sequences)
        for group in groups(sequences):
            logits, places = self._logits(adapter, [sequences[i] for i in group], [1] * len(group))
            found[group] = logits.softmax(1)[places[:, 0], self._encode(word)[0]].cpu()
        return found

    @torch.no_grad()
    def generate(self, adapter: Adapter, prompts: Sequence[str], limit: int) -> list[str]:
        """Greedy answers over the whole vocabulary. One cut off at ``limit`` tokens ends in "…"."""
        sequences, texts = self._sequences([(p, "") for p in prompts]), dict[int, str]()
        self._remember(sequences)
        for group in groups(sequences):
            starts = [sequences[i] for i in group]
            texts |= zip(group, self._write(adapter, starts, limit), strict=True)
        return [texts[i] for i in range(len(prompts))]

    def _write(self, adapter: Adapter, starts: Sequence[list[int]], limit: int) -> list[str]:
        answers: list[list[int]] = [[] for _ in starts]
        unfinished = set(range(len(starts)))
        lower, upper = self._lower_reader(), Reader(self.llama, self.upper, self._recall, adapter)
        outputs: dict[bytes, Tensor] = {}
        for _ in range(limit):
            if not (rows := sorted(unfinished)):
                break
            sequences = [starts[i] + answers[i] for i in rows]
            self._keep(lower.read(self._unread(sequences)))
            outputs |= upper.read(sequences)
            logits = self.llama.logits(torch.stack([outputs[prefixes(s)[-1]] for s in sequences]))
            for i, token in zip(rows, logits.argmax(1).tolist(), strict=True):
                if token == self._end:
                    unfinished.remove(i)
                else:
                    answers[i].append(token)
        texts = [self.llama.tokenizer.decode(a, skip_special_tokens=False) for a in answers]
        return [text + "…" * (i in unfinished) for i, text in enumerate(texts)]

    def _encode(self, text: str) -> list[int]:
        if text not in self._encoded:
            self._encoded[text] = self.llama.tokenizer.encode(text, add_special_tokens=False).ids
        return self._encoded[text]

    def _sequences(self, exchanges: Sequence[Exchange]) -> list[list[int]]:
        return [self._encode(prompt) + self._encode(answer) for prompt, answer in exchanges]

    @torch.no_grad()
    def _remember(self, sequences: Sequence[Sequence[int]]) -> None:
        new = self._unread(sequences)
        for group in groups(new):
            self._keep(self._lower_reader().read([new[i] for i in group]))

    def _unread(self, sequences: Sequence[Sequence[int]]) -> list[Sequence[int]]:
        return [s for s in sequences if prefixes(s)[-1] not in self._states]

    def _lower_reader(self) -> Reader:
        embedding = self.llama.embedding
        return Reader(self.llama, self.lower, lambda tree: embedding[tree.tokens])

    def _keep(self, states: dict[bytes, Tensor]) -> None:
        for key, state in states.items():
            self._states.setdefault(key, state)

    def _recall(self, tree: Tree) -> Tensor:
        return torch.stack([self._states[key] for key in tree.keys])

    def _logits(
        self, adapter: Adapter, sequences: Sequence[Sequence[int]], counts: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """Logits [U, V] after each sequence's last ``counts`` tokens, and their rows [B, T]."""
        self._remember(sequences)
        tree = pack(sequences, self.device)
        ends = [torch.tensor(path[-n:]) for path, n in zip(tree.paths, counts, strict=True)]
        wanted, places = torch.cat(ends).to(self.device).unique(return_inverse=True)
        x = self._recall(tree)
        for layer in self.upper:
            rows = wanted if layer == self.upper[-1] else slice(None)
            x = self.llama.layer(layer, x, tree, rows, adapter)
        logits = self.llama.logits(x)
        return logits, pad_sequence(list(places.split(list(counts))), batch_first=True)
