description: Qwen3.8-27B in NVFP4 on one node, in little more than half of its memory.
model: unsloth/Qwen3.8-27B-NVFP4
model_revision: 7d6f8d4d72f56b92b3cdbf22f156b90e1bab0108 # its author names none; owners' launchers use this one
runtime: vllm
container: ghcr.io/styles01/qwen38-mtp3:latest
max_nodes: 1
defaults:
  gpu_memory_utilization: 0.55
  max_model_len: 262144
  max_num_seqs: 4
# Its author saw more than three speculative tokens crash it.
command: |
  vllm serve {model} --served-model-name qwen3.8-27b \
    --gpu-memory-utilization {gpu_memory_utilization} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 8192 --enable-prefix-caching --enable-chunked-prefill \
    --kv-cache-dtype fp8 --enable-flashinfer-autotune --speculative-config '{"method":"mtp","num_speculative_tokens":3}' \
    --enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3
env:
  FLASHINFER_CUDA_ARCH_LIST: 12.1a
  FLASHINFER_DISABLE_VERSION_CHECK: "1"
  VLLM_ALLOW_LONG_MAX_MODEL_LEN: "1"
layouts:
  good: [{tensor: 1}]
  bad:
    - {tensor: 3, reason: Its 4 KV heads cannot be spread over three ranks.}
memory_floor_gib: 8
geometry:
  size_gib: 20.5
  layers: 64
  attention_layers: 16
  heads: 24
  kv_heads: 4
  head_dim: 256
  hidden_size: 5120
  quantization: nvfp4
source:
  url: https://github.com/styles01/sparkrun-recipes/blob/5af316e1064c03ee5f82b2c698ed3436f6366a31/recipes/qwen-38-27b.yaml
  author: styles01
  licence: MIT
  commit: 5af316e1064c03ee5f82b2c698ed3436f6366a31
speeds:
  - tokens_per_second: 31.7
    nodes: 1
    credit: styles01
    url: https://github.com/styles01/sparkrun-recipes/blob/5af316e1064c03ee5f82b2c698ed3436f6366a31/recipes/qwen-38-27b.yaml
  - tokens_per_second: 96
    streams: 4
    nodes: 1
    credit: styles01
    url: https://github.com/styles01/sparkrun-recipes/blob/5af316e1064c03ee5f82b2c698ed3436f6366a31/recipes/qwen-38-27b.yaml
