description: >-
  GLM-5.3-Flash in its original FP8 on a ring of four, over patched NCCL, with a drafter that is not for commercial use.
  This is the author's frozen reference set-up, less its tuned MoE table and its chat template for turning thinking off.
  Their later one adds SIRCL and some thirty patches, and has its own installer.
model: zai-org/GLM-5.3-Flash
model_revision: 690b705278a3a58e538fcb37c2ca8b5f9511213c
runtime: vllm
# Published as the tag sm121-v11-dflash2.
container: ghcr.io/tonyd2wild/vllm-glm53-flash@sha256:4def0ef644cb2e9814136dcffd5e385e21bc594f48f3b292234051904abe85a6
min_nodes: 4
max_nodes: 4
transports:
  ring-patched:
    library: /opt/patched-nccl/libnccl.so.2
    halves: one
    note: >-
      Its author numbers the links 10.10.LINK.NODE. That is for their launcher: here any subnet for each cable will do.
defaults:
  tensor_parallel: 4
  kv_cache_memory_bytes: 17179869184
  max_model_len: 262144
# This vLLM opens processor_config.json beside the model's name, so it must be given a folder.
command: |
  vllm serve /cache/huggingface/hub/models--zai-org--GLM-5.3-Flash/snapshots/{model_revision} \
    -tp {tensor_parallel} --served-model-name glm-5.3-flash --trust-remote-code \
    --gpu-memory-utilization 0.85 --kv-cache-memory-bytes {kv_cache_memory_bytes} --max-model-len {max_model_len} \
    --max-num-seqs 6 --max-num-batched-tokens 8192 --scheduler-cls adaptive_k_scheduler.AdaptiveKScheduler \
    --kv-cache-dtype fp8_e4m3 --block-size 2304 --moe-backend triton \
    --speculative-config '{"method":"dflash","model":"incoai/GLM-5.3-Flash-DFlash2","revision":"bf582e4eacc1810f76656d1811693ff6c6737d2a","num_speculative_tokens":5,"num_speculative_tokens_per_batch_size":[[1,1,5],[2,6,3]]}' \
    --enable-auto-tool-choice --tool-call-parser glm47 --reasoning-parser glm45
env:
  TORCH_CUDA_ARCH_LIST: 12.1a
  FLASHINFER_CUDA_ARCH_LIST: 12.1a
  FLASHINFER_DISABLE_VERSION_CHECK: "1"
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  TORCH_NCCL_ASYNC_ERROR_HANDLING: "1"
  PYTHONPATH: /opt/tp4
  VLLM_ADAPTIVE_K_ALPHA: "0.15"
  VLLM_ADAPTIVE_K_DOWN: "0.42"
  VLLM_ADAPTIVE_K_MODE: per-request
  VLLM_ADAPTIVE_K_SEED: "1.0"
  VLLM_ADAPTIVE_K_SIGNAL: pos
  VLLM_ADAPTIVE_K_UP: "0.58"
  VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: "1800"
  VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS: "0"
files:
  - path: scripts/node/sparse_attn_indexer_kpool_sm121.py
    at: /usr/local/lib/python3.12/dist-packages/vllm/model_executor/layers/sparse_attn_indexer_kpool.py
    repository: https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless
    commit: e2aa207db7a3e07fed082cb934c32a0801392614
  - path: scripts/node/patches/adaptive_k_scheduler.py
    at: /opt/tp4/adaptive_k_scheduler.py
    repository: https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless
    commit: e2aa207db7a3e07fed082cb934c32a0801392614
mounts:
  - ~/nccl-patched:/opt/patched-nccl:ro
supply:
  - what: one build of the patched NCCL, as ~/nccl-patched/libnccl.so.2 on every node
    how: >-
      In https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless at e2aa207db7a3,
      run scripts/node/nccl/build.sh and then install-nccl.sh, as step 4 of its `docs/install-from-zero.md` shows.
    path: ~/nccl-patched/libnccl.so.2
extra_weights:
  - model: incoai/GLM-5.3-Flash-DFlash2
    revision: bf582e4eacc1810f76656d1811693ff6c6737d2a
    size_gib: 2.2
    licence: CC-BY-NC-ND-4.0
layouts:
  good: [{tensor: 4}]
  bad:
    - {tensor: 2, pipeline: 1, reason: Half of the FP8 weights is more than a node holds.}
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 0.5
geometry:
  size_gib: 306
  layers: 45
  attention_layers: 11
  heads: 64
  latent_dim: 512
  linear_key_heads: 64
  linear_value_heads: 64
  experts: 288
  active_experts: 8
  expert_width: 2048
  quantization: fp8-block
source:
  url: https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless/blob/e2aa207db7a3e07fed082cb934c32a0801392614/scripts/node/reference/f0-20260912.env
  author: jnardiello
  licence: MIT; its patches of vLLM are Apache-2.0
  model_licence: MIT
  commit: e2aa207db7a3e07fed082cb934c32a0801392614
speeds:
  - tokens_per_second: 29.2
    workload: prose
    nodes: 4
    transport: ring-patched
    credit: jnardiello
    url: https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless/blob/787a694175cd2b4cd765fa37f8d41f4a3d9d9863/docs/benchmarks/baselines/2026-09-11.md
    note: With the tuned MoE table, and thinking off.
  - tokens_per_second: 50.4
    workload: code
    nodes: 4
    transport: ring-patched
    credit: jnardiello
    url: https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless/blob/787a694175cd2b4cd765fa37f8d41f4a3d9d9863/docs/benchmarks/baselines/2026-09-11.md
    note: With the tuned MoE table, and thinking off.
  - tokens_per_second: 71.1
    workload: code
    streams: 4
    nodes: 4
    transport: ring-patched
    credit: jnardiello
    url: https://github.com/jnardiello/GLM-5.3-Flash-FP8-4-DGX-Spark-Switchless/blob/787a694175cd2b4cd765fa37f8d41f4a3d9d9863/docs/benchmarks/baselines/2026-09-11.md
    note: With the tuned MoE table, and thinking off.
