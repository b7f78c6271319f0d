my_mix:
  treats the decibels as power: ["-snr / 20", "-snr / 10"]
  has the wrong sign: ["-snr / 20", "snr / 20"]
  measures the noise before cutting it: ["n.square().sum()", "noise.square().sum()"]
my_wer:
  divides by the words heard: ["/ len(said)", "/ len(heard)"]
  allows no substitution: ["(said[i] != heard[j])", "2 * (said[i] != heard[j])"]
can_pair:
  only asks that each row fits something: ["fits[linear_sum_assignment(fits, maximize=True)].all()", "fits.any(1).all()"]
  minimises: ["maximize=True", "maximize=False"]
best_value:
  never asks on every clip: ["[*confidence, np.inf]", "confidence"]
  forgets the price: ["after - price", "after"]
