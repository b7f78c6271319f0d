# A GPU, nearer the papers' scale. Not run.
dispersion:
  device: cuda
  passages: 50
  passage_tokens: 512
  student: gpt2
  seeds: 10
  steps: 800
  rate: 0.0001
  held_out: 1000
dsgd:
  device: cuda
  seeds: 20
dil:
  device: cuda
  seeds: 10
  tasks: 5
  unlabelled: 4000
  steps: 20000
  held_out: 900
sad:
  device: cuda
  seeds: 10
  networks: 100000
  width: 64
  lengths: [1000, 10000, 100000]
  line_rate: 0.001
  digit_rate: 0.001
  sampling_steps: 1000
ropa:
  device: cuda
  seeds: 200
  noises: 2000
  trials: 10
nova:
  device: cuda
  width: 256
  layers: 16
  steps: 50000
  learning_rate: 0.001
  followed: 2000
  drawn: 5000
  budget: 70.0
editformer3d:
  device: cuda
  width: 256
  layers: 8
  pairs: 50000
  backbone_steps: 20000
  adapter_steps: 40000
  edits: 512
  sampling_steps: [2, 4, 12, 25]
dcu:
  device: cuda
  seeds: 30
  clients: 50
  generator_steps: 20000
  synthetic: 1000
  steps: 3000
  held_out: 10000
aligng:
  device: cuda
  seeds: 10
  width: 512
  margins: [20.0, 3.0]
  steps: 10000
  rate: 0.0005
  generated_steps: 2000
tele_lens:
  device: cuda
  seeds: 10
  width: 256
  layers: 8
  steps: 10000
  learning_rate: 0.003
  problems: 4000
  rank: 128
  probe_steps: 5000
  language_model: smollm2-360m
  word_problems: 2240
  reply_tokens: 256
raro:
  device: cuda
  seeds: 10
  width: 256
  base_steps: 5000
  steps: 3000
  rate: 0.0001
  rival_rate: 0.0001
  entrants: [2, 4, 8, 16, 64]
lavida_r1:
  device: cuda
  seeds: 20
  width: 128
  base_steps: 10000
  steps: 5000
  rate: 0.0005
  grpo_rate: 0.0002
bao:
  device: cuda
  seeds: 20
  hotels: 256
  turns: 18
  width: 384
  warm_steps: 10000
  warm_rate: 0.005
  updates: 5000
wicat:
  device: cuda
  seeds: 10
  trials: 400
  frames: 32
  width: 512
  layers: 8
  steps: 20000
  rate: 0.005
  practice_steps: 2000
  labels: [10, 50, 200]
bfcl_audio:
  device: cuda
  tasks: 158
  voices: [ljspeech, john, cori]
truce:
  device: cuda
  seeds: 200
  tuning_seeds: 40
  lengths: [3, 6, 12, 24, 48]
  rounds: 40
  reply_tokens: 256
pia:
  device: cuda
  seeds: 20
  top: 12
  lessons: 1000
  policy_steps: 2000
  policy_rate: 0.001
  choices: [4, 4, 4, 4, 4]
  searched: 24
  generations: 40
  many: 500
  steps: 500
  held_out: 500
orbit:
  device: cuda
  seeds: 10
  patients: 10000
  trial_patients: 20000
  held_out: 2000
  reader_steps: 10000
  belief_steps: 10000
  world_steps: 30000
  width: 64
gpua:
  device: cuda
  steps: 1000
