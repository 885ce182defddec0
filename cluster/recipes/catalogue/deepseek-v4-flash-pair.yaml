description: DeepSeek-V4-Flash on two nodes, with a million tokens of context.
model: deepseek-ai/DeepSeek-V4-Flash-0731
model_revision: 7872f01b1d1fe23eabc4c98b48bffcef5a386062 # its author names none; owners' launchers use this one
runtime: vllm
container: ghcr.io/fujitsupolycom/gb10-vllm-serving@sha256:6fc26fdad81a18f0fff67ce0a05f6d90165625ea2e1cac8a6f39bfb462017028
min_nodes: 2
max_nodes: 2
transports:
  pair:
  switch:
    note: Its author ran it on direct cables, and not through a switch.
defaults:
  tensor_parallel: 2
  kv_cache_memory_bytes: 12884901888
  max_model_len: 1048576
  max_num_seqs: 32
command: |
  /opt/venv/bin/vllm serve {model} -tp {tensor_parallel} --served-model-name deepseek-v4-flash-0731 \
    --gpu-memory-utilization 0.70 --kv-cache-memory-bytes {kv_cache_memory_bytes} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 8192 \
    --dtype bfloat16 --kv-cache-dtype fp8_ds_mla --kernel-config '{"enable_cutedsl_warmup":false}' \
    --speculative-config '{"method":"dspark","num_speculative_tokens":5,"moe_backend":"b12x"}' \
    --tokenizer-mode deepseek_v4 --enable-auto-tool-choice --tool-call-parser deepseek_v4
env: # the image needs its own CUDA and NCCL libraries on any wiring
  B12X_DENSE_SPLITK_TURBO: "1"
  B12X_MLA_SM120_UNIFIED: "1"
  B12X_MOE_FORCE_A16: "1"
  B12X_MOE_FORCE_A8: "0"
  B12X_W4A16_TC_DECODE: "1"
  B12X_W4A8_TINY_DECODE: "1"
  CUDA_DEVICE_MAX_CONNECTIONS: "32"
  CUDA_DEVICE_ORDER: PCI_BUS_ID
  CUTE_DSL_ARCH: sm_121a
  FLASHINFER_CUDA_ARCH_LIST: 12.1f
  FLASHINFER_DISABLE_VERSION_CHECK: "1"
  FLASHINFER_LOCAL_VERSION: cu132
  LD_PRELOAD: /usr/local/cuda/compat/libcuda.so.1:/opt/sparkring/nccl/libnccl.so.2
  NCCL_LOCAL_INFERENCE_PATH: /opt/libnccl-local-inference.so.2.30.4
  NCCL_NET_PLUGIN: none
  NCCL_P2P_LEVEL: SYS
  NCCL_PR2127_PATH: /opt/libnccl-local-inference.so.2.30.4
  NCCL_PROTO: LL,LL128,Simple
  OMP_NUM_THREADS: "16"
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  SAFETENSORS_FAST_GPU: "1"
  TORCH_USE_RTLD_GLOBAL: "1"
  VLLM_DSPARK_CONFIDENCE_SCHEDULER: "off"
  VLLM_DSPARK_CONFIDENCE_THRESHOLD: "0.0"
  VLLM_DSPARK_FP8_BATCH_ADAPTIVE: "0"
  VLLM_DSPARK_FP8_LM_HEAD: "1"
  VLLM_DSPARK_FP8_MAIN_PROJ: "1"
  VLLM_DSPARK_FUSED_MARKOV_ARGMAX: "0"
  VLLM_DSPARK_GREEDY_DRAFT: "0"
  VLLM_DSPARK_IMPL: upstream
  VLLM_DSPARK_KV_QAT: "1"
  VLLM_DSPARK_MARKOV_SCALE: "1.0"
  VLLM_DSPARK_MARKOV_W2_BF16: "1"
  VLLM_DSPARK_MARKOV_W2_FP8: "1"
  VLLM_DSPARK_PREFIX_HIT_HOLDBACK: "0"
  VLLM_DSPARK_REPLICATE_MARKOV_W1: "1"
  VLLM_DSPARK_REPLICATE_MARKOV_W2: "1"
  VLLM_NCCL_SO_PATH: /opt/sparkring/nccl/libnccl.so.2
  VLLM_NO_USAGE_STATS: "1"
  VLLM_USE_B12X_DCP_A2A: "1"
  VLLM_USE_B12X_FP8_GEMM: "1"
  VLLM_USE_B12X_MHC: "1"
  VLLM_USE_B12X_MOE: "1"
  VLLM_USE_B12X_SPARSE_INDEXER: "1"
  VLLM_USE_B12X_WO_PROJECTION: "1"
  XDG_CACHE_HOME: /cache/compiled
layouts:
  good: [{tensor: 2}]
  bad:
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 3
geometry:
  size_gib: 155.5
  layers: 43
  heads: 64
  kv_heads: 1
  head_dim: 512
  experts: 256
  active_experts: 6
  expert_width: 2048
  kv_bytes_per_token: 11303 # the author's 12 GiB pool held 1,139,967 tokens
source:
  url: https://github.com/FujitsuPolycom/sparkring/blob/4aa030ad8757302a0a5961df918065987de89f4c/docs/DEEPSEEK_V4_FLASH_QUICKSTART.md
  author: SparkRing
  licence: Apache-2.0
  commit: 4aa030ad8757302a0a5961df918065987de89f4c
speeds:
  - tokens_per_second: 36.7
    nodes: 2
    transport: pair
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/4aa030ad8757302a0a5961df918065987de89f4c/docs/DEEPSEEK_V4_FLASH_QUICKSTART.md
  - tokens_per_second: 123.8
    streams: 8
    nodes: 2
    transport: pair
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/4aa030ad8757302a0a5961df918065987de89f4c/docs/DEEPSEEK_V4_FLASH_QUICKSTART.md
  - tokens_per_second: 58.4
    nodes: 2
    transport: pair
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/1611630199001dd859137e2b7fe41c0d5b6376bf/performance/benchmarks.md
    note: A later run by another method, listed as DeepSeek-V4-Flash DSpark.
  - tokens_per_second: 162.7
    streams: 8
    nodes: 2
    transport: pair
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/1611630199001dd859137e2b7fe41c0d5b6376bf/performance/benchmarks.md
    note: A later run by another method, listed as DeepSeek-V4-Flash DSpark.
