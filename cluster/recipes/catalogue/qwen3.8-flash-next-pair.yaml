description: Qwen3.8-Flash-Next in NVFP4 on two nodes. Six nodes serve it best as three such pairs.
model: RadixArk/Qwen3.8-Flash-Next-NVFP4
model_revision: 7b719225242aacd3dbd3f9407468c2ee9a9d2594 # its author names none; owners' launchers use this one
runtime: vllm
# It fixes the loading of the n-gram table. A stock image starts too, and gives wrong answers.
container: oxbyte/qwen3.8-flash-next-dual-spark:latest
min_nodes: 2
max_nodes: 2
transports: [pair, switch]
defaults:
  tensor_parallel: 2
  gpu_memory_utilization: 0.85
  max_model_len: 262144
  max_num_seqs: 8
# Keep --enforce-eager: compiling this model has frozen a node.
command: |
  vllm serve {model} -tp {tensor_parallel} --served-model-name qwen3.8-flash-next \
    --gpu-memory-utilization {gpu_memory_utilization} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 8192 --enable-prefix-caching --enable-chunked-prefill \
    --quantization modelopt_fp4 --enforce-eager --speculative-config '{"method":"mtp","num_speculative_tokens":4}' \
    --enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3
layouts:
  good:
    - {tensor: 2}
    - tensor: 2
      expert: true
      reason: Petronella ran three pairs so, with gpu_memory_utilization 0.65 and max_num_seqs 32.
  bad:
    - {tensor: 4, expert: false, reason: "A quarter of an expert is 160 wide, which the NVFP4 kernel cannot take."}
    - {tensor: 6, reason: Petronella's six ranks stopped because 16 does not divide by six.}
    - {pipeline: 3, reason: Petronella's stages could not load the connections that cross layers.}
memory_floor_gib: 0.5
geometry:
  size_gib: 126
  layers: 48
  attention_layers: 12
  heads: 24
  kv_heads: 2
  head_dim: 256
  linear_key_heads: 16
  linear_value_heads: 48
  experts: 512
  active_experts: 10
  expert_width: 640
  quantization: nvfp4
source:
  url: https://github.com/x00byte/Qwen3.8-Flash-Dual-Spark-Recipe/blob/ba89c550dc9ff82159079c313e55fb51e1c407b5/README.md
  author: x00byte
  licence: Apache-2.0
  commit: ba89c550dc9ff82159079c313e55fb51e1c407b5
speeds:
  - tokens_per_second: 35.3
    workload: prose
    nodes: 2
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  - tokens_per_second: 36.0
    workload: code
    nodes: 2
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  - tokens_per_second: 53.2
    workload: maths
    nodes: 2
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  - tokens_per_second: 118.1
    streams: 6
    nodes: 2
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
