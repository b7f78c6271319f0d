# Tests: every cell runs, in at most 45 seconds a chapter.
dispersion:
  sizes: 0
  passages: 2
  passage_tokens: 16
  seeds: 1
  weights: [1.0]
  steps: 2
  held_out: 1
dsgd:
  seeds: 2
  nodes: 30
  rounds: 8
  lenet_nodes: 4
  lenet_rounds: 2
  held_out: 60
  linear_steps: 1
dil:
  seeds: 1
  tasks: 2
  labels: 2
  unlabelled: 10
  steps: 10
  held_out: 2
sad:
  seeds: 1
  networks: 200
  width: 8
  lengths: [2, 4]
  sampling_steps: 2
  samples: 60
ropa:
  seeds: 1
  steps: 4
  window: 2
  other_tolerances: [0.003]
  windows: [2, 4]
  noises: 8
  trials: 2
  timed: 0
nova:
  models: 1
  width: 16
  layers: 3
  steps: 8
  followed: 20
  drawn: 20
  timed: false
editformer3d:
  seeds: 1
  width: 32
  layers: 2
  pairs: 128
  backbone_steps: 40
  adapter_steps: 8
  edits: 16
  sampling_steps: [1, 2]
dcu:
  seeds: 1
  clients: 3
  generator_steps: 10
  prototype_rounds: 1
  synthetic: 8
  steps: 2
  unlearning_steps: 4
  held_out: 500
aligng:
  seeds: 1
  split: validation
  download: false
  width: 16
  steps: 4
  generated_steps: 4
  held_out: 40
tele_lens:
  seeds: 1
  apprentices: 1
  width: 16
  layers: 2
  steps: 4
  problems: 32
  probe_steps: 4
  ks: [1]
  word_problems: 16
  reply_tokens: 10
  foresight_rank: 4
raro:
  seeds: 1
  width: 16
  base_steps: 4
  steps: 8
  sft_rates: [0.001]
  held_out: 12
  entrants: [2]
lavida_r1:
  seeds: 1
  width: 16
  base_steps: 10
  sft_steps: 4
  steps: 4
  held_out: 12
  gradients: 1
bao:
  seeds: 1
  width: 8
  warm_steps: 4
  updates: 8
  costs: [0.1]
  held_out: 16
wicat:
  seeds: 1
  trials: 16
  frames: 6
  width: 16
  layers: 1
  steps: 4
  practice_steps: 2
  components: 8
  labels: [3, 4]
bfcl_audio:
  split: validation
  texts: 2
  tasks: 1
  recorded: 1
  download: false
  recogniser: whisper-tiny
  caller: smollm2-135m
  voices: [ljspeech]
  window: 6
  levels: [5.0]
truce:
  seeds: 2
  tuning_seeds: 1
  lengths: [2, 3]
  other_alarms: [0.1]
  rounds: 2
  batch: 16
  weights: [0.1]
  inertias: [1.0]
  hindsights: [0.8]
  chat_model: smollm2-135m
  reply_tokens: 4
pia:
  seeds: 1
  top: 1
  lessons: 2
  policy_steps: 4
  choices: [2, 1, 1, 1, 2]
  searched: 1
  generations: 2
  repeats: 1
  few: 1
  many: 1
  steps: 2
  held_out: 2
orbit:
  seeds: 1
  patients: 12
  trial_patients: 12
  held_out: 12
  reader_steps: 6
  belief_steps: 3
  world_steps: 8
  width: 4
gpua:
  images: garments
  seeds: 2
  classes: 4
  shots: 6
  vision: dinov2
  size: 112
  steps: 2
