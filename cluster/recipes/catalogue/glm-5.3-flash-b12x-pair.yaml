description: GLM-5.3-Flash in NVFP4 on two nodes, with the B12X kernels and 500,000 tokens of context.
model: local-inference-lab/GLM-5.3-Flash-NVFP4-Spark
model_revision: a608241037e4c2565356bff7ca293f2133888f88 # SparkRing's pin; eugr names none
runtime: vllm
container: eugr/spark-vllm-b12x:latest # what its author's script pulls and tags vllm-node-b12x
min_nodes: 2
max_nodes: 2
transports: [pair, switch]
defaults:
  tensor_parallel: 2
  gpu_memory_utilization: 0.87
  max_model_len: 500000
  max_num_seqs: 4
command: |
  vllm serve {model} -tp {tensor_parallel} \
    --gpu-memory-utilization {gpu_memory_utilization} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 4096 \
    --dtype bfloat16 --quantization modelopt_mixed --load-format b12x \
    --attention-backend B12X --moe-backend b12x --linear-backend b12x --no-enable-flashinfer-autotune \
    --kv-cache-dtype fp8 --block-size 256 --mamba-cache-mode align --enable-prefix-caching --enable-chunked-prefill \
    --speculative-config '{"method":"mtp","num_speculative_tokens":5,"moe_backend":"humming","attention_backend":"B12X"}' \
    --enable-auto-tool-choice --tool-call-parser glm47 --reasoning-parser glm45
env:
  B12X_POLICY_MODE: auto
  CUTE_DSL_ARCH: sm_121a
  INSTANTTENSOR_BACKEND: BUFFERED
  INSTANTTENSOR_BUFFER_SIZE: "67108864"
  INSTANTTENSOR_CHUNK_SIZE: "8388608"
  INSTANTTENSOR_CONCURRENCY: "1"
  INSTANTTENSOR_IO_DEPTH: "3"
  SAFETENSORS_FAST_GPU: "1"
  VLLM_ENABLE_PCIE_ALLREDUCE: "0"
  VLLM_ENABLE_ROCE_ALLREDUCE: "1"
  VLLM_ROCE_ALLREDUCE_MAX_SIZE: 2MB
  VLLM_SSM_CONV_STATE_LAYOUT: DS
  VLLM_USE_AOT_COMPILE: "1"
  VLLM_USE_MEGA_AOT_ARTIFACT: "1"
  VLLM_USE_V2_MODEL_RUNNER: "1"
  VLLM_WORKER_MULTIPROC_METHOD: spawn
layouts:
  good: [{tensor: 2}]
  bad:
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 1
geometry:
  size_gib: 175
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
  url: https://github.com/eugr/spark-vllm-docker/blob/037e5e3f3af27128f90dd9c1c8a07982b9187e50/recipes/glm-5.3-flash.yaml
  author: Eugene Rakhmatulin
  licence: MIT
  commit: 037e5e3f3af27128f90dd9c1c8a07982b9187e50
speeds:
  - tokens_per_second: 38.0
    nodes: 2
    transport: pair
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/001b75da04f4b085405fef228364d77a503a0eaf/README.md
    note: The same weights, in SparkRing's own image and settings.
