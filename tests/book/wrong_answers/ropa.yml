my_bandwidth:
  rounds up: [".floor()", ".ceil()"]
  forgets the step's length: ["w.h * w.dv", "w.dv"]
  divides zero by zero: [".clamp_min(1e-10)", ""]
picard_round:
  takes each step from the old guess: ["x[:1] + v.cumsum(0) / N", "x[:-1] + v / N"]
  uses each step's final time: ["torch.arange(N) / N", "torch.arange(1, N + 1) / N"]
summed_newton:
  does not sum the defects: ["A.T @ S @ d", "A.T @ d"]
  ignores the width: [".triu(1 - w)", ""]
speed_up:
  does not round up: ["np.ceil(n / processors)", "n / processors"]
  forgets the exchange: [" + overhead", ""]
