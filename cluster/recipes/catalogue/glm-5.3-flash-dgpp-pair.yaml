description: GLM-5.3-Flash on two nodes with DGPP, which runs without Docker. It leaves under 5 GiB of each node free.
model: HawkBearPig/GLM-5.3-Flash-NVFP4-FP8
model_revision: 17b8d4d83e33e836e9549d7e1a8d25b5117203c1 # from DGPP's benchmark records
runtime: dgpp
min_nodes: 2
max_nodes: 2
transports: [dgpp]
defaults:
  tensor_parallel: 2
  max_concurrency: 4
  mtp: true
  decode_graph: true
  kv_capacity: 163840
  kv_dtype: fp8
  bf16_weights: bf12
supply:
  - what: the same build of dgpp-serve on every node
    how: >-
      Install one release from https://github.com/HawkBearPig/dgpp/releases, as that project's `docs/release-install.md`
      describes, and link its dgpp-serve into ~/.local/bin.
  - what: the libraries that dgpp-serve links to, on every node
    how: Run `sudo apt install libibverbs1 ibverbs-providers libnl-route-3-200 libavformat60 libavcodec60 libswscale7`.
layouts:
  good: [{tensor: 2}]
  bad:
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 1
geometry:
  size_gib: 189.4 # in memory: 94.7 a rank
  layers: 45
  attention_layers: 11
  heads: 64
  latent_dim: 512
  linear_key_heads: 64
  linear_value_heads: 64
  experts: 288
  active_experts: 8
  expert_width: 2048
  quantization: nvfp4
source:
  url: https://github.com/HawkBearPig/dgpp/blob/3e36fecc6567857ff03ed184071373efd7af7d7e/deploy/README.md
  author: HawkBearPig
  licence: Apache-2.0
  commit: 3e36fecc6567857ff03ed184071373efd7af7d7e
speeds:
  - tokens_per_second: 31
    workload: slowest of five prompts
    nodes: 2
    transport: dgpp
    credit: HawkBearPig
    url: https://github.com/HawkBearPig/dgpp/blob/19608254a94c53f04804ecb5c5d256fc162a10ce/README.md
    note: Only the engine's decode steps are timed.
  - tokens_per_second: 37
    workload: fastest of five prompts
    nodes: 2
    transport: dgpp
    credit: HawkBearPig
    url: https://github.com/HawkBearPig/dgpp/blob/19608254a94c53f04804ecb5c5d256fc162a10ce/README.md
    note: Only the engine's decode steps are timed.
