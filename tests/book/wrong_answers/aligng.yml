my_revise:
  lets the pairs ask: ["attend(P_hat, E)", "attend(E, P_hat)"]
  forgets the norm: ["norm(evidence)", "evidence"]
  swaps input and state: ["gru(norm(evidence), P_hat)", "gru(P_hat, norm(evidence))"]
class_weights:
  favours common classes: ["counts**-alpha", "counts**alpha"]
  averages over classes: ["counts.sum() / (weights * counts).sum()", "len(counts) / weights.sum()"]
recalls:
  counts an absent predicate as missed: ["(found / total)[total > 0]", "(found / total.clamp(min=1))"]
  takes the plain mean: ["2 * R * mR / (R + mR)", "(R + mR) / 2"]
moving_average:
  gives the share to the prototypes: ["(1 - share) * prototypes + share * evidence", "share * prototypes + (1 - share) * evidence"]
  only adds: ["(1 - share) * prototypes", "prototypes"]
