my_loss:
  scores one mask twice: ["f(~S)", "f(S)"]
  adds the views: ["0.5 * ", ""]
  sums over the batch: [" / len(A)", ""]
bias:
  does not double the estimate: ["2 * len(S) /", "len(S) /"]
  divides by the length: ["/ (n + 1)", "/ n"]
forced_share:
  averages first: ["np.mean((1 - p) ** size)", "np.mean(1 - p) ** size"]
  needs only one failure: ["(1 - p) ** size", "1 - p**size"]
loss_without_given:
  keeps the given tokens: ["revealed > 0", "revealed >= 0"]
  keeps only the given tokens: ["revealed > 0", "revealed == 0"]
