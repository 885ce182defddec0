description: >-
  Qwen3.5-397B-A17B in INT4 on three nodes, each holding a third of the layers.
  Its weights are not pinned, since its author names no commit and we found none published.
model: Intel/Qwen3.5-397B-A17B-int4-AutoRound
runtime: vllm
# Its author names dgx-vllm-eugr-nightly-tf5, which Spark Arena now lists as a deprecated alias of this image.
container: eugr/spark-vllm:latest
min_nodes: 3
max_nodes: 3
transports: [ring3, switch]
defaults:
  tensor_parallel: 1
  pipeline_parallel: 3
  gpu_memory_utilization: 0.7
  max_model_len: 262144
  max_num_seqs: 10
command: |
  vllm serve {model} -tp {tensor_parallel} -pp {pipeline_parallel} --trust-remote-code \
    --gpu-memory-utilization {gpu_memory_utilization} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 16384 \
    --load-format instanttensor --kv-cache-dtype fp8 --enable-prefix-caching \
    --chat-template /opt/templates/qwen3.5.jinja \
    --enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3
env:
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  VLLM_MARLIN_USE_ATOMIC_ADD: "1"
files:
  - path: mods/fix-qwen3.5-chat-template/chat_template.jinja
    at: /opt/templates/qwen3.5.jinja
    repository: https://github.com/eugr/spark-vllm-docker
    commit: d660ee22ef3f36e5c15c5d1e1cd039d5f9f64c63
layouts:
  good: [{pipeline: 3}]
  bad:
    - {tensor: 3, reason: Its 32 heads do not divide by three.}
memory_floor_gib: 4
geometry:
  size_gib: 197
  layers: 60
  attention_layers: 15
  heads: 32
  kv_heads: 2
  experts: 512
  active_experts: 10
source:
  url: https://github.com/spark-arena/recipe-registry/blob/307578001460733fcb9335d0e84f8d3e38e40552/experimental-recipes/qwen3.5/vllm-mesh/qwen3.5-397b-a17b-int4-autoround-3x-vllm.yaml
  author: Spark Arena
  licence: MIT
  commit: 307578001460733fcb9335d0e84f8d3e38e40552
