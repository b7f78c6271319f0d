my_procrustes:
  turns the other way: ["Z.T @ T", "T.T @ Z"]
  keeps the stretch: ["return U @ Vt", "return U * sigma @ Vt"]
  leaves out V: ["return U @ Vt", "return U"]
balance:
  ignores the shares: [" + shares.log()", ""]
  ignores the temperature: ["scores / epsilon", "scores"]
  normalises the columns twice: ["log_softmax(1)", "log_softmax(0)"]
my_gap:
  does not normalise: ["x / x.norm(dim=1, keepdim=True)", "x"]
  squares the distance: ["prompt).norm()", "prompt).square().sum()"]
straighten:
  goes the wrong way: ["(1 - t)", "t"]
  interpolates linearly: ["sigma ** (1 - t)", "(t + (1 - t) * sigma)"]
