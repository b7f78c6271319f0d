# A GPU, nearer the papers' scale. Not run.
dispersion:
  device: cuda
  seeds: 10
  passages: 50
  passage_tokens: 512
  width: 256
  layers: 8
  narrow_mlp: 64
  middle_mlp: 1024
  wide_mlp: 4096
  context: 128
  steps: 1200
  learning_rate: 0.001
  held_out: 1000
dsgd:
  device: cuda
  seeds: 10
  rounds: 5000
  lenet_rounds: 10000
  lenet_batch: 32
  held_out: 10000
  lemma_rounds: 3000
editformer3d:
  device: cuda
  seeds: 5
  patch: 2
  width: 256
  layers: 8
  assets: 50000
  pairs: 20000
  backbone_steps: 20000
  backbone_rate: 0.001
  adapter_steps: 5000
  adapter_rate: 0.001
  edits: 512
  sampling_steps: 25
