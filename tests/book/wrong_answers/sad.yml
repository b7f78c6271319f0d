my_rotation:
  gives the greatest alignment: [".flip(1)", ""]
  reverses the rows: [".flip(1)", ".flip(0)"]
  forgets the transpose: [".vectors.T", ".vectors"]
mlp_geometry:
  squares before summing: ["h.sum(1).square()", "h.square().sum(1)"]
  takes the deviation for the variance: ["s**2", "s"]
circular_eigenvalues:
  takes the image for a line: ["torch.fft.fft2(G[0].view(8, 8))", "torch.fft.fft(G[0])"]
  sorts upwards: ["descending=True", "descending=False"]
noise_from_velocity:
  has the wrong sign: ["* x + signal", "* x - signal"]
  forgets a square root: ["signal.sqrt().to(x)", "signal.to(x)"]
