my_shape:
  wraps the last turn round: ["torch.zeros_like(answer[:, :1])", "answer[:, -1:]"]
  charges every answer: ["answer & before & ~spared", "answer & ~spared"]
  never spares a success: [" & ~spared", ""]
most_answers:
  rounds down: ["turns + repeats + 1", "turns + repeats"]
  exceeds the turns: ["min(turns, (turns + repeats + 1) // 2)", "(turns + repeats + 1) // 2"]
capped:
  counts late successes: ["(solved & (answers <= k))", "solved"]
  charges only successes: ["np.minimum(answers, k).mean()", "np.minimum(answers, k)[solved].mean()"]
other_advantages:
  discounts the scores: ["rewards.sum(1)", "reward_to_go(rewards, gamma)[:, 0]"]
  takes the population deviation: ["S.std()", "S.std(correction=0)"]
