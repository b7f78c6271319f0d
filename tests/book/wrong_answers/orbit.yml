my_gain:
  has the wrong sign: ["waits - injects", "injects - waits"]
  averages the months: [".sum(1)", ".mean(1)"]
  injects every month: ["torch.eye(months)[0]", "torch.ones(months)"]
soft_decode:
  charges once for any number of rules: [".sum(0)", ".any(0)"]
  rewards a broken rule: ["-penalty", "penalty"]
draws_needed:
  asks only one visit to pass: ["p**visits", "p"]
  rounds down: ["np.ceil", "np.floor"]
weighted_gain:
  ignores the propensity: ["~injected / (1 - propensity), injected / propensity", "~injected / 1, injected / 1"]
  does not normalise: ["/ observed.sum()", "/ len(burden)"]
