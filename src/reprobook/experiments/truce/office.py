"""Two language-model agents route office tickets, under a house rule that nobody has told them."""

import re
from collections.abc import Sequence

from reprobook.blocks.chat import Chat
from reprobook.papers.truce import Rollout, relay
from reprobook.papers.truce.rollouts import Prompts

DESKS = r"\b(?:IT|[Pp]ayroll|[Ff]acilities)\b"
PROMPTS = {
    "reader": "Say in one short sentence which desk should take the ticket.",
    "clerk": "Name the desk in one word.",
}
# A ticket's topic, its desk, and tickets about it. The first is for training.
TOPICS = {
    "Printer": ("facilities", ("The printer jams.", "My printer is offline.", "Printer error 49.")),
    "Network": ("IT", ("The wifi drops.", "My VPN is down.", "The network is slow.")),
    "Salary": ("payroll", ("My salary is late.", "My bonus is missing.", "Wrong tax on my pay.")),
}
TRAIN = [(topic, tickets[0]) for topic, (_, tickets) in TOPICS.items()]
VALIDATION = [(topic, ticket) for topic, (_, tickets) in TOPICS.items() for ticket in tickets[1:]]


def route(chat: Chat, prompts: Prompts, tasks: Sequence[tuple[str, str]]) -> list[Rollout]:
    """A rollout for each (topic, ticket). It scores 1 if the clerk names the right desk alone."""
    texts = [f'Ticket: "{ticket}" Which desk: IT, payroll or facilities?' for _, ticket in tasks]
    rollouts = []
    for (topic, _), text, turns in zip(tasks, texts, relay(chat, prompts, texts, 20), strict=True):
        desk, named = TOPICS[topic][0], re.findall(DESKS, turns[-1].text)
        right = {name.casefold() for name in named} == {desk.casefold()}
        rollouts.append(Rollout(text, turns, float(right), f"{topic} tickets go to {desk}."))
    return rollouts
