"""PIA: persona-invariant alignment by self-play (Li et al., ICML 2026).

The losses take any model's logits, and the search takes any function that counts failures::

    loss = dpo_loss(chosen, rejected) + consistency_loss(student, teacher.detach(), mask)
    found = search(evaluate, starts, mutate=mutate, cross=cross, rng=rng).elites(5)

For a Hugging Face chat model, ``chat`` has the consistency loss and ``finetuning`` the defence.
"""

from .evolution import Family, search
from .lineage import lineage_scores
from .losses import consistency_loss, dpo_loss

__all__ = ["Family", "consistency_loss", "dpo_loss", "lineage_scores", "search"]
