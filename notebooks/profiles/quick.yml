# Tests: every cell runs, in at most 45 seconds a chapter.
dispersion:
  seeds: 1
  models: [distilgpt2]
  passages: 2
  passage_tokens: 16
  layers: 2
  steps: 8
  held_out: 16
  sweep: [10.0]
dsgd:
  seeds: 1
  nodes: 20
  rounds: 10
  lenet_nodes: 4
  lenet_rounds: 2
  held_out: 60
  lemma_rounds: 10
editformer3d:
  seeds: 1
  width: 32
  layers: 2
  assets: 128
  pairs: 64
  backbone_steps: 40
  adapter_steps: 3
  edits: 16
  sampling_steps: 2
  angles: 2
