description: GLM-5.3-Flash on four nodes behind a switch, with DGPP, which runs without Docker.
model: HawkBearPig/GLM-5.3-Flash-NVFP4-FP8
model_revision: 17b8d4d83e33e836e9549d7e1a8d25b5117203c1 # from DGPP's benchmark records
runtime: dgpp
min_nodes: 4
max_nodes: 4
transports: [dgpp]
defaults:
  tensor_parallel: 4
  max_concurrency: 4
  mtp: true
  decode_graph: true
  kv_capacity: 786432
  kv_dtype: bf16
  bf16_weights: bf12+bf16
  prefix_cache_gib: 8
  prefill_budget_tokens: 256
  prefill_idle_budget_tokens: 2048
  queue_limit: 8
supply:
  - what: the same build of dgpp-serve on every node
    how: >-
      Install one release from https://github.com/HawkBearPig/dgpp/releases, as that project's `docs/release-install.md`
      describes, and link its dgpp-serve into ~/.local/bin.
  - what: the libraries that dgpp-serve links to, on every node
    how: Run `sudo apt install libibverbs1 ibverbs-providers libnl-route-3-200 libavformat60 libavcodec60 libswscale7`.
layouts:
  good: [{tensor: 4}]
  bad:
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 1
geometry:
  size_gib: 202.8 # in memory: 50.7 a rank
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
  url: https://github.com/HawkBearPig/dgpp/blob/3e36fecc6567857ff03ed184071373efd7af7d7e/deploy/cluster_glm-5.3-flash_nvfp4-fp8_w4.example.json
  author: HawkBearPig
  licence: Apache-2.0
  commit: 3e36fecc6567857ff03ed184071373efd7af7d7e
speeds:
  - tokens_per_second: 59
    workload: slowest of five prompts
    nodes: 4
    transport: dgpp
    credit: HawkBearPig
    url: https://github.com/HawkBearPig/dgpp/blob/19608254a94c53f04804ecb5c5d256fc162a10ce/README.md
    note: Only the engine's decode steps are timed.
  - tokens_per_second: 65
    workload: fastest of five prompts
    nodes: 4
    transport: dgpp
    credit: HawkBearPig
    url: https://github.com/HawkBearPig/dgpp/blob/19608254a94c53f04804ecb5c5d256fc162a10ce/README.md
    note: Only the engine's decode steps are timed.
