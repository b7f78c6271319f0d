my_noisy_loss:
  uses positions as labels: ["torch.tensor(retained)[draws]", "draws"]
  always takes one class: ["[draws]", "[0 * draws]"]
  has the wrong sign: ["return -logits", "return logits"]
runner_up:
  returns a position: ["torch.tensor(retained)[logits[..., retained].argmax(-1)]", "logits[..., retained].argmax(-1)"]
  takes the second largest: ["torch.tensor(retained)[logits[..., retained].argmax(-1)]", "logits.topk(2).indices[..., 1]"]
rounds_to_spread:
  waits for the mean: ["held.min()", "held.mean()"]
  always starts at the first client: ["[client]", "[0]"]
doubt:
  takes the softmax over all classes: ["logits[..., retained].log_softmax(-1)", "logits.log_softmax(-1)[..., retained]"]
  takes the log of zero: [".log_softmax(-1)", ".softmax(-1).log()"]
