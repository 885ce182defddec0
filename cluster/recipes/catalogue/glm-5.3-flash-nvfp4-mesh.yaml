description: GLM-5.3-Flash in NVFP4 on a ring of four whose NICs forward for each other, with a million tokens of context.
model: local-inference-lab/GLM-5.3-Flash-NVFP4-Spark
model_revision: a608241037e4c2565356bff7ca293f2133888f88
runtime: vllm
container: ghcr.io/fujitsupolycom/sparkring@sha256:b01442df4e1496bea2f1339feb629eb61dc8175700c82b0e26abbcebd5b49567
min_nodes: 4
max_nodes: 4
transports:
  mesh:
    library: /opt/sparkring/toolchain/nccl/lib/libnccl.so.2
defaults:
  tensor_parallel: 4
  kv_cache_memory_bytes: 42949672960
  max_model_len: 1048576
command: |
  python3 /opt/sparkring/toolchain/toolchain.py serve {model} --tensor-parallel-size {tensor_parallel} \
    --kv-cache-memory-bytes {kv_cache_memory_bytes} --max-model-len {max_model_len} \
    --max-num-seqs 16 --max-num-batched-tokens 8192 --enable-prefix-caching --enable-chunked-prefill \
    --dtype bfloat16 --quantization modelopt_mixed --load-format b12x --moe-backend b12x --linear-backend b12x \
    --kv-cache-dtype fp8 --mamba-cache-mode align --recurrent-checkpoint-policy aligned \
    --no-enable-flashinfer-autotune --enable-prompt-tokens-details \
    --mm-processor-cache-gb 0 --media-io-kwargs '{"video":{"num_frames":16}}' \
    --gpu-memory-utilization 0.80 --attention-backend B12X --kda-prefill-backend b12x \
    --block-size 1024 --mamba-block-size 1024 --cp-kv-cache-interleave-size 1 --prefix-cache-retention-interval 0 \
    --async-scheduling --prefill-schedule-interval 2 --max-parallel-prefills 1 --max-cudagraph-capture-size 64 \
    --limit-mm-per-prompt '{"image":32,"video":1}' \
    --mm-processor-kwargs '{"images_kwargs":{"max_image_tokens":4096},"videos_kwargs":{"max_image_tokens":8192}}' \
    --compilation-config '{"cudagraph_mode":"FULL_AND_PIECEWISE","cudagraph_capture_sizes":[4,8,12,16,20,24,28,32,36,40,44,48,52,56,60,64],"custom_ops":["all"],"pass_config":{"fuse_allreduce_rms":false}}' \
    --speculative-config '{"method":"mtp","num_speculative_tokens":3,"attention_backend":"B12X","draft_tensor_parallel_size":4,"kv_cache_dtype":"auto","draft_sample_method":"probabilistic","rejection_sample_method":"standard"}' \
    --enable-auto-tool-choice --tool-call-parser glm47 --reasoning-parser glm45
env:
  B12X_COMPILE_CACHE_DIR: /cache/compiled/b12x
  B12X_COMPILE_WORKERS: "2"
  B12X_FUSED_INDEXER: "1"
  B12X_NVFP4_DYNAMIC_MATERIALIZED: "0"
  B12X_POLICY_MODE: auto
  CUDA_HOME: /usr/local/cuda-13.4
  CUDA_PATH: /usr/local/cuda-13.4
  CUDA_VERSION: "13.4.2"
  CUTE_DSL_CACHE_DIR: /cache/compiled/cute
  MALLOC_ARENA_MAX: "4"
  MALLOC_MMAP_THRESHOLD_: "1048576"
  NCCL_INCLUDE_DIR: /opt/sparkring/toolchain/nccl/include
  NCCL_LIB_DIR: /opt/sparkring/toolchain/nccl/lib
  NCCL_LOCAL_INFERENCE_PATH: /opt/sparkring/toolchain/nccl/lib/libnccl.so.2
  NCCL_ROOT: /opt/sparkring/toolchain/nccl
  NCCL_VERSION: "2.32.3"
  OMP_NUM_THREADS: "16"
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  SIRCL_ENABLED: "0"
  SOURCE_IMAGE_PROFILE: ""
  SPARKCACHE_ENABLED: "0"
  SPARKRING_FEATURES: ""
  SPARKRING_TOOL_CHOICE_CONTRACT: "1"
  SPARKRING_TRANSPORT_MANIFEST_SHA256: 34c5575f006fef1b9a636dc38dddba774d269c6e77e5a8d8fe9bf51dd05f279e
  SPARKRING_TRANSPORT_PROFILE: tp2-rocenante-adaptive-prepared
  TVM_FFI_CACHE_DIR: /cache/compiled/tvm-ffi
  VLLM_ALLREDUCE_USE_FLASHINFER: "0"
  VLLM_ALLREDUCE_USE_SYMM_MEM: "0"
  VLLM_B12X_KDA_PREFILL_COALESCING: "1"
  VLLM_B12X_MLA_CKV_GATHER: "0"
  VLLM_B12X_MOE_FP4_FORCE_A16: "0"
  VLLM_ENABLE_PCIE_ALLREDUCE: "0"
  VLLM_GDN_SPEC_DECODE_METADATA_FASTPATH: "1"
  VLLM_GLM53_MHC_PREFILL_SHARD: "1"
  VLLM_GLM53_SPLIT_MAMBA_BLOCK_SIZE: "1024"
  VLLM_GLM53_SPLIT_TARGET_BLOCK_SIZE: "1024"
  VLLM_NCCL_INCLUDE_PATH: /opt/sparkring/toolchain/nccl/include
  VLLM_NO_USAGE_STATS: "1"
  VLLM_PLUGINS: b12x_loader,sparkring_status
  VLLM_ROCE_ALLGATHER_MAX_SIZE: "16777216"
  VLLM_SPARK_TP4_MODE: ""
  VLLM_SPARK_TP4_VOCAB_MODE: ""
  VLLM_USE_RUST_FRONTEND: "0"
  VLLM_USE_V2_MODEL_RUNNER: "1"
  VLLM_WORKER_MULTIPROC_METHOD: spawn
  XDG_CACHE_HOME: /cache/compiled
supply:
  - what: SparkRing's forwarding rules on every node
    how: Follow `docs/GLM53_SPARK_MESH_HOST_SETUP.md` in https://github.com/FujitsuPolycom/sparkring.
layouts:
  good: [{tensor: 4}]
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
  url: https://github.com/FujitsuPolycom/sparkring/blob/00157db6125ce8d0c02e51f6a64b862c067805fe/profiles/glm53-flash-nvfp4-spark-tp4/compose/compose.rank0.yaml
  author: SparkRing
  licence: Apache-2.0
  commit: 00157db6125ce8d0c02e51f6a64b862c067805fe
speeds:
  - tokens_per_second: 64.0
    nodes: 4
    transport: mesh
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/001b75da04f4b085405fef228364d77a503a0eaf/README.md
  - tokens_per_second: 206
    streams: 8
    nodes: 4
    transport: mesh
    credit: SparkRing
    url: https://github.com/FujitsuPolycom/sparkring/blob/001b75da04f4b085405fef228364d77a503a0eaf/README.md
