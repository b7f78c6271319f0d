my_loss:
  scores the visible patches: ["[:, None], hidden]", "[:, None], visible]"]
  sums the errors: [".mean()", ".sum()"]
  gives every trial the first mask: ["x[torch.arange(len(x))[:, None], hidden]", "x[:, hidden[0]]"]
attention_score:
  turns the other way: ["torch.tensor(gap)", "torch.tensor(-gap)"]
  turns both: ["q @ rotate", "rotate(q, torch.tensor(gap)) @ rotate"]
my_copy:
  copies a place that is never seen: [" * seen.any(0)[:, None]", ""]
  takes the first seen frame: ["(time[:, None] - time).abs()", "(0 * time[:, None] + time)"]
causal_features:
  keeps each prefix's first frame: ["[:, -1]", "[:, 0]"]
  forgets the past: ["movies[:, :end]", "movies[:, end - 1 : end]"]
