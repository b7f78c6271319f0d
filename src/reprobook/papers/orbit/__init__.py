"""A reconstruction of the data engine of ORBIT, a world model for eye care (Yan et al., ICML 2026).

It follows little more than the paper's abstract. It is for teaching, and not for clinical use::

    labels = abduce(propose(proposer, scans), Notes(injected, outcome, trend))

``audit`` runs the engine on a table of visits.
"""

from .abduction import Labels, abduce, viterbi
from .proposers import ChatProposer, propose
from .rules import RULES, Notes
from .tables import Audit, audit

__all__ = [
    "RULES",
    "Audit",
    "ChatProposer",
    "Labels",
    "Notes",
    "abduce",
    "audit",
    "propose",
    "viterbi",
]
