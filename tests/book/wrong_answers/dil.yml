my_distil:
  swaps teacher and student: ["log_probs(teacher), log_probs(student)", "log_probs(student), log_probs(teacher)"]
  forgets the weights: ["w * log_p.exp()", "log_p.exp()"]
  stays dense: ["discretise(z, k)", "z"]
  sums over the batch: [".sum(1).mean()", ".sum()"]
ideal_student:
  is no distribution: [" / (w * p).sum(1, keepdim=True)", ""]
  copies the teacher: ["w * p / (w * p).sum(1, keepdim=True)", "p"]
cosine_spread:
  gives the variance: ["(shared / size) ** 0.5 / per_class", "shared / size / per_class**2"]
  normalises one target: ["/ per_class", "/ per_class**0.5"]
optimism:
  chooses on the second half: ["first.argmax()", "second.argmax()"]
  drops the sign: ["(first - second)[", "(first - second).abs()["]
