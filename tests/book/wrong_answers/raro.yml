my_pay:
  pays both for a catch: ["(1 - caught).where", "caught.where"]
  swaps the ties' rewards: ["decided, tau_policy), caught.where(decided, tau_critic)", "decided, tau_critic), caught.where(decided, tau_policy)"]
  assumes the first slot: ["verdicts == expert_slot", "verdicts == 0"]
best_verdict:
  ignores the policy: ["expert[0] * policy[1], policy[0] * expert[1]", "expert[0], expert[1]"]
  never ties: ["1 - s, tau]", "1 - s]"]
expected_update:
  takes the baseline as fair: ["(K - 1) / K * ", ""]
  leaves out the mean: ["(rewards - p @ rewards)", "rewards"]
winner_correct:
  counts one order of the pair: ["2 * p", "p"]
  plays one round: ["range(rounds)", "range(1)"]
