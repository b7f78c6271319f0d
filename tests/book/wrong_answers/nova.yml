my_score:
  uses magnitudes: ["x.square() / x.square()", "x.abs() / x.abs()"]
  does not normalise: [" / np.log(x.shape[2])", ""]
  takes the log of zero: ["torch.special.entr(shares)", "-(shares * shares.log())"]
rank_agreement:
  sorts only once: [".argsort(1).argsort(1)", ".argsort(1)"]
  does not centre the ranks: [" - middle", ".float()"]
multipliers:
  never updates the mean: ["m = (e + m) / 2", "pass"]
  replaces the mean: ["m = (e + m) / 2", "m = e"]
skipping_speedup:
  attends within a scale only: ["tokens.cumsum()", "tokens"]
  counts sides as tokens: [" ** 2\n", "\n"]
