my_credit:
  looks back and not ahead: ["np.tril", "np.triu"]
  sums the values: ["np.diff(V)", "V[:, 1:]"]
surprises:
  ignores the route: ["np.dot(route, right)", "np.mean(right)"]
  has the wrong sign: ["return np.diff", "return -np.diff"]
evidence:
  takes the mean: ["np.sqrt(n.clip(1))", "n.clip(1)"]
  has no inertia: ["-kappa)", "0)"]
precision:
  counts the wrong rules as harmless too: ["(rules - wrong)", "rules"]
  gives the odds: ["(wrong * found + (rules - wrong) * false)", "((rules - wrong) * false)"]
