my_consistency:
  lets the teacher move: ["teacher.detach()", "teacher"]
  keeps the student's tokens: ["p.topk", "q.topk"]
  sums over positions: [".sum(-1).mean(-1)", ".sum(-1).sum(-1)"]
bucket_kl:
  keeps the student's tokens: ["p.topk", "q.topk"]
  reverses the divergence: ["(p * (p / q).log())", "(q * (q / p).log())"]
gradients:
  swaps the student's sign: ["q - p", "p - q"]
  drops the logistic's slope: ["p * (1 - p) * (a - b)", "(a - b)"]
ancestor_score:
  does not normalise: [" / weights.sum()", ""]
  discounts all descendants alike: ["np.arange(len(rates))", "np.arange(len(rates)).clip(0, 1)"]
