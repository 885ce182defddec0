description: Qwen3.8-Flash-Next in NVFP4 on a ring of four whose NICs forward for each other.
model: local-inference-lab/Qwen3.8-Flash-Next-NVFP4
model_revision: 60215d26cf5e42c2db6128774032d57fc62678da
runtime: vllm
container: ghcr.io/fujitsupolycom/sparkring@sha256:b01442df4e1496bea2f1339feb629eb61dc8175700c82b0e26abbcebd5b49567
min_nodes: 4
max_nodes: 4
transports:
  mesh:
    library: /opt/sparkring/toolchain/nccl/lib/libnccl.so.2
defaults:
  tensor_parallel: 4
  kv_cache_memory_bytes: 25769803776
  max_model_len: 262144
command: |
  python3 /opt/sparkring/toolchain/toolchain.py serve {model} --tensor-parallel-size {tensor_parallel} \
    --kv-cache-memory-bytes {kv_cache_memory_bytes} --max-model-len {max_model_len} \
    --max-num-seqs 16 --max-num-batched-tokens 8192 --enable-prefix-caching --enable-chunked-prefill \
    --dtype bfloat16 --quantization modelopt_mixed --load-format b12x --moe-backend b12x --linear-backend b12x \
    --kv-cache-dtype fp8 --mamba-cache-mode align --recurrent-checkpoint-policy aligned \
    --no-enable-flashinfer-autotune --enable-prompt-tokens-details \
    --mm-processor-cache-gb 0 --media-io-kwargs '{"video":{"num_frames":16}}' \
    --gpu-memory-utilization 0.85 --block-size 32 --gdn-decode-kernel b12x \
    --mm-encoder-tp-mode data --limit-mm-per-prompt '{"image":3,"video":1}' \
    --compilation-config '{"cudagraph_mode":"FULL_AND_PIECEWISE","max_cudagraph_capture_size":64,"cudagraph_capture_sizes":[1,2,4,8,12,16,20,24,28,32,36,40,44,48,52,56,60,64],"custom_ops":["+rotary_embedding"],"pass_config":{"fuse_act_quant":true}}' \
    --speculative-config '{"method":"mtp","num_speculative_tokens":3,"moe_backend":"humming","attention_backend":"B12X","draft_sample_method":"probabilistic"}' \
    --enable-auto-tool-choice --tool-call-parser qwen3_xml --reasoning-parser qwen3
env:
  B12X_COMPILE_CACHE_DIR: /cache/compiled/b12x
  B12X_NVFP4_DYNAMIC_MATERIALIZED: "0"
  B12X_POLICY_MODE: auto
  CUDA_HOME: /usr/local/cuda-13.4
  CUDA_PATH: /usr/local/cuda-13.4
  CUDA_VERSION: "13.4.2"
  CUTE_DSL_CACHE_DIR: /cache/compiled/cute
  NCCL_INCLUDE_DIR: /opt/sparkring/toolchain/nccl/include
  NCCL_LIB_DIR: /opt/sparkring/toolchain/nccl/lib
  NCCL_LOCAL_INFERENCE_PATH: /opt/sparkring/toolchain/nccl/lib/libnccl.so.2
  NCCL_ROOT: /opt/sparkring/toolchain/nccl
  NCCL_VERSION: "2.32.3"
  OMP_NUM_THREADS: "16"
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  QWEN_DISPATCH_AR_BYTES: "327680"
  QWEN_DISPATCH_MODE: both
  QWEN_DISPATCH_TRACE: "0"
  SIRCL_ENABLED: "0"
  SOURCE_IMAGE_PROFILE: ""
  SPARKCACHE_ENABLED: "0"
  SPARKRING_FEATURES: qwen-collectives,qwen4-prefill
  SPARKRING_TOOL_CHOICE_CONTRACT: "1"
  SPARKRING_TRANSPORT_MANIFEST_SHA256: 34c5575f006fef1b9a636dc38dddba774d269c6e77e5a8d8fe9bf51dd05f279e
  SPARKRING_TRANSPORT_PROFILE: tp2-rocenante-adaptive-prepared
  TVM_FFI_CACHE_DIR: /cache/compiled/tvm-ffi
  VLLM_B12X_KDA_PREFILL_COALESCING: "0"
  VLLM_ENABLE_PCIE_ALLREDUCE: "0"
  VLLM_GLM53_KDA_GATE_SIDE_STREAM: "0"
  VLLM_GLM53_MHC_PREFILL_SHARD: "0"
  VLLM_LM_HEAD_A16: "1"
  VLLM_MTP_NVFP4_LM_HEAD: "1"
  VLLM_MXFP8_LM_HEAD: "0"
  VLLM_NCCL_INCLUDE_PATH: /opt/sparkring/toolchain/nccl/include
  VLLM_PLE_CPU_OFFLOAD: "0"
  VLLM_PLUGINS: b12x_loader,sparkring_status
  VLLM_QWEN3_8_FLASH_NEXT_HC_TP: "0"
  VLLM_QWEN3_8_FLASH_NEXT_MTP_COMPACT: "1"
  VLLM_QWEN3_8_FLASH_NEXT_OVERLAP: "1"
  VLLM_QWEN3_8_HC_PREFILL_MODE: shard
  VLLM_QWEN3_8_PREFILL_COALESCE: "1"
  VLLM_QWEN4_EXP_MXFP8_HC: "1"
  VLLM_ROCE_ALLGATHER_MAX_SIZE: "16777216"
  VLLM_SPARK_TP4_MODE: ""
  VLLM_SPARK_TP4_VOCAB_MODE: ""
  VLLM_SSM_CONV_STATE_LAYOUT: DS
  VLLM_USE_V2_MODEL_RUNNER: "1"
  VLLM_WORKER_MULTIPROC_METHOD: spawn
  XDG_CACHE_HOME: /cache/compiled
supply:
  - what: SparkRing's forwarding rules on every node
    how: Follow `docs/GLM53_SPARK_MESH_HOST_SETUP.md` in https://github.com/FujitsuPolycom/sparkring.
layouts:
  good: [{tensor: 4}]
  bad:
    - {tensor: 6, reason: Petronella's six ranks stopped because 16 does not divide by six.}
    - {pipeline: 3, reason: Petronella's stages could not load the connections that cross layers.}
memory_floor_gib: 1
geometry:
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
  url: https://github.com/FujitsuPolycom/sparkring/blob/00157db6125ce8d0c02e51f6a64b862c067805fe/profiles/qwen38-flash-next-qad-tp4/compose/compose.rank0.yaml
  author: SparkRing
  licence: Apache-2.0
  commit: 00157db6125ce8d0c02e51f6a64b862c067805fe
speeds:
  - tokens_per_second: 79.6
    nodes: 4
    transport: mesh
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/001b75da04f4b085405fef228364d77a503a0eaf/README.md
  - tokens_per_second: 276
    streams: 8
    nodes: 4
    transport: mesh
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/001b75da04f4b085405fef228364d77a503a0eaf/README.md
