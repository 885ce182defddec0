"""A crash never passes, whatever wrote it; and an error that a program survived does not fail."""

import random
from textwrap import indent

import pytest

from cluster.validation.explain import explain
from cluster.validation.explain.logs import causes_in, named_in
from tests.validation.explain.outputs import CASES, READY, cut_at, filled_to

HEAD = "(EngineCore pid=9) {} 03-02 10:00:00 [core.py:70] "
ERROR, WARNING, INFO = (HEAD.format(level) for level in ("ERROR", "WARNING", "INFO"))
NCCL = (
    "u:1:1 [0] NCCL INFO NET/IB : Using [0]rocep1s0f0:1/RoCE [1]roceP2p1s0f0:1/RoCE [RO]; OOB"
    " enP7s7:10.1.1.2<0>\n"
)
ANSWERED = (
    '(APIServer pid=7) INFO:     10.1.1.9:5000 - "POST /v1/chat/completions HTTP/1.1" 200 OK\n'
)


def traceback(last, function="load"):
    return (
        f'Traceback (most recent call last):\n  File "/app/model.py", line 7, in {function}\n   '
        f" step()\n{last}\n"
    )


def interleaved(*texts):
    ranks = [
        indent(text, f"[rank{rank}]: ").splitlines(keepends=True) for rank, text in enumerate(texts)
    ]
    return "".join(line for lines in zip(*ranks, strict=True) for line in lines)


PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.9.1.8]:9109"
DEAD = traceback(
    "RuntimeError: Engine core initialization failed. See root cause above.", "<module>"
)
TORCHRUN = (
    "E0302 10:00:01.656000 698 torch/distributed/elastic/multiprocessing/api.py:986] failed"
    " (exitcode: {}) local_rank: 1 (pid: 927) of binary: /usr/bin/python\n"
    + traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ", "<module>")
)

# Each fatal ending, and the words of its innermost error. None of these errors is in the table, but
# for the kills.
ENDINGS = {
    "python": (traceback("ValueError: odd rope type"), "odd rope type"),
    "no message": (traceback("AssertionError"), "AssertionError, at: step()"),
    "odd name": (traceback("torch._dynamo.exc.Unsupported: graph break"), "graph break"),
    "reason below": (traceback("ValueError: \nodd reason"), "odd reason"),
    "pydantic": (traceback("pydantic_core._pydantic_core.ValidationError: 1 validation error for Config\n  Value error, odd option [type=value_error]"), "odd option"),
    "of a kernel": (traceback("RuntimeError: no such kernel: odd gemm"), "odd gemm"),
    "glog": ("F0302 10:00:00.000000 12 a.cc:3] odd plan\n*** Check failure stack trace: ***\n    @ 0x1 main\n", "odd plan"),
    "critical": ("CRITICAL:root:odd state\n", "odd state"),
    "structured": ('level=fatal msg="odd socket"\n', "odd socket"),
    "fortify": ("*** buffer overflow detected ***: terminated\n", "buffer overflow"),
    "perl": ("odd input at run.pl line 4.\n", "odd input"),
    "zsh": ("zsh: killed     python serve.py\n", "killed"),
    "in dmesg": ("[ 1234.500000] python[123]: segfault at 0 ip 00 sp 00 error 4 in libodd.so\n", "libodd"),
    "cut off": (traceback(""), "model.py"),
    "chained": (traceback("KeyError: 'alpha'") + "\nThe above exception was the direct cause of the following exception:\n\n" + traceback("RuntimeError: no model"), "KeyError: 'alpha'"),
    "grouped": ('  + Exception Group Traceback (most recent call last):\n  |   File "/a.py", line 1, in run\n  | ExceptionGroup: unhandled errors (1 sub-exception)\n  +-+---------- 1 ----------\n' + indent(traceback("TypeError: odd scale"), "    | "), "odd scale"),
    "interleaved": (interleaved(traceback(PEER), traceback("IndexError: odd expert")), "odd expert"),
    "vllm": (indent("EngineCore failed to start.\n" + traceback("ValueError: odd head size"), ERROR) + DEAD, "odd head size"),
    "sglang": ("[2026-03-02 10:00:00 TP0] Scheduler hit an exception: " + traceback("AttributeError: odd layer") + "[2026-03-02 10:00:00] Received sigquit from a child process.\nKilled\n", "odd layer"),
    "ray": (traceback("ray.exceptions.RayTaskError(ValueError): ray::Worker.load() (pid=7, ip=10.9.1.8)") + '  File "/w.py", line 2, in load\n    step()\nValueError: odd shard\n', "odd shard"),
    "torchrun": (indent(traceback("OSError: odd file"), "[rank1]: ") + TORCHRUN.format(1), "odd file"),
    "killed rank": (indent(traceback(PEER), "[rank0]: ") + TORCHRUN.format(-9), "exitcode: -9"),
    "nccl": ("u:1:1 [0] misc/x.cc:5 NCCL WARN Odd ring order\n" + traceback("RuntimeError: NCCL error: unhandled system error"), "Odd ring order"),
    "json": ('{"level": "ERROR", "message": "' + traceback("ValueError: odd json").replace('"', '\\"').replace("\n", "\\n") + '"}\n', "odd json"),
    "terminate": ("terminate called after throwing an instance of 'std::runtime_error'\n  what():  odd stride\nAborted (core dumped)\n", "odd stride"),
    "assertion": ("k: k.cu:4: int main(): Assertion `e==cudaSuccess' failed.\nbash: line 1:   743 Aborted                 /tmp/k\n", "e==cudaSuccess"),
    "ggml": ("/src/ggml/src/ggml.c:18: GGML_ASSERT(ne0 > 0) failed\n", "ne0 > 0"),
    "tensorrt": ("[TensorRT-LLM][ERROR] Assertion failed: odd block (/src/kv.cpp:8)\n", "odd block"),
    "segfault": ("Segmentation fault (core dumped)\n", "Segmentation fault"),
    "faulthandler": ('Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f (most recent call first):\n  File "/a.py", line 3 in run\n', "Segmentation fault"),
    "killed": ("Killed\n", "Killed"),
    "rust": ("thread 'main' panicked at src/main.rs:4:5:\nodd index\n", "odd index"),
    "go": ("panic: runtime error: odd pointer\n\ngoroutine 1 [running]:\n", "odd pointer"),
    "cuda": ("CUDA error: operation not permitted when stream is capturing\n", "stream is capturing"),
    "compiler": ("a.cu(117): error: odd conversion\nninja: build stopped: subcommand failed.\n", "odd conversion"),
    "shell": ("/start.sh: line 3: serve: command not found\nmodel exited with code 127\n", "command not found"),
    "docker": ("docker: Error response from daemon: odd cgroup.\n", "odd cgroup"),
    "systemd": ("model.service: Main process exited, code=dumped, status=6/ABRT\n", "6/ABRT"),
    "last words": ("ERROR: could not open the odd table\nmodel exited with code 1\n", "odd table"),
}  # fmt: skip

NO_PLUGIN = "u:1:1 [0] NCCL INFO NET/Plugin: Could not find: libnccl-net.so\n"
SYMM_MEM = (
    WARNING
    + "SymmMemCommunicator: Device capability 12.1 not supported, communicator is not available.\n"
)
HEALTHY = [
    NCCL,
    READY,
    ANSWERED,
    NO_PLUGIN,
    INFO + "Model loading took 9.1 GiB and 20.0 seconds, which is about as long as it took before"
    " that\n",
    SYMM_MEM,
    WARNING + "No tuned settings were found for this GPU. Falling back to the defaults.\n",
    "0.01.000.100 I srv  main: server is listening on http://0.0.0.0:8080\n",
    *(
        CASES[name].text
        for name in ("gpu", "fast", "boot", "collective", "one cable", "link", "slots")
    ),
]
PREFIXES = [
    "",
    "node1: ",
    "model-1  | ",
    "2026-03-02T10:00:00.123456789Z ",
    "Mar 02 10:00:00 unit sh[7]: ",
    "[rank0]: ",
    "> ",
]


@pytest.mark.parametrize("name", ENDINGS)
def test_a_fatal_ending_fails_and_its_innermost_error_comes_first(name):
    ending, words = ENDINGS[name]
    for text in (
        ending,
        NCCL + READY + ending,
        ending + READY,
        NO_PLUGIN + ending + SYMM_MEM + READY,
    ):
        first, *rest = explain(text).results
        assert (first.status, first.caused_by, words in first.summary) == ("fail", "", True), text
        assert {result.caused_by for result in rest if result.status == "fail"} <= {first.key}, text


def test_no_log_with_a_fatal_ending_passes_whatever_surrounds_it():
    chance = random.Random(12)
    for _ in range(400):
        ending, words = ENDINGS[chance.choice(list(ENDINGS))]
        before, after = ("".join(chance.choices(HEALTHY, k=chance.randint(0, 3))) for _ in range(2))
        wrap = chance.choice(
            [str, cut_at(chance.randint(60, 140)), filled_to(chance.randint(60, 120))]
        )
        prefix = chance.choice(PREFIXES)
        if chance.random() < 0.5 or prefix == "> ":
            text = indent(wrap(before + ending + after), prefix)
        else:
            text = wrap(indent(before + ending + after, prefix))
        found = explain(text)
        assert found.verdict == "fail", text
        assert wrap is not str or words in found.results[0].summary, text


def test_a_log_that_ends_by_giving_up_fails_but_prose_does_not():
    assert explain(NCCL + "server: failed to open the odd table\n").verdict == "fail"
    assert explain("Cannot find any help on this.\n").verdict == "error"


SURVIVED = {
    "a warning's traceback": ("pass", indent("Optional module failed.\n" + traceback("ImportError: libcudart.so.12: cannot open shared object file"), WARNING) + READY),
    "a fallback": ("pass", WARNING + "Could not load the fast kernel, falling back.\n" + traceback("OSError: odd kernel") + READY),
    "a destructor": ("pass", READY + "Exception ignored in: <function Pool.__del__ at 0x7f>\n" + traceback("TypeError: odd pool", "__del__")),
    "the tuner": ("pass", WARNING + "[Autotuner]: Skipping tactic 3, due to failure while profiling: Assertion failed: CUDA out of memory\n" + READY),
    "a logged error": ("pass", ERROR + "Error retrieving safetensors, retrying 1 of 2\n" + READY),
    "a long prompt": ("pass", READY + indent(traceback("ValueError: This model's maximum context length is 4096 tokens."), ERROR)),
    "Ctrl-C": ("pass", READY + traceback("KeyboardInterrupt", "<module>")),
    "a stop": ("pass", READY + "model exited with code 0\nmodel exited with code 143\n"),
    "a banner": ("pass", "ERROR: No supported GPU(s) detected to run this container\n" + READY),
    "a reply about errors": ("pass", '{"choices": [{"finish_reason": "stop", "message": {"content": "CUDA error: out of memory"}}]}\n'),
    "one bad request": ("warn", READY + indent(traceback("ValueError: odd image"), ERROR) + ANSWERED),
    "a thread": ("warn", "Exception in thread Thread-2:\n" + traceback("OSError: odd socket", "_bootstrap_inner") + READY),
    "no end in sight": ("warn", indent(traceback("OSError: odd kernel"), WARNING)),
}  # fmt: skip


@pytest.mark.parametrize("name", SURVIVED)
def test_an_error_that_was_survived_does_not_fail(name):
    verdict, text = SURVIVED[name]
    assert explain(text).verdict == verdict


@pytest.mark.parametrize("name", SURVIVED)
def test_a_survived_error_does_not_hide_a_later_crash(name):
    ending, words = ENDINGS["vllm"]
    assert words in explain(SURVIVED[name][1] + ending).results[0].summary


def test_the_cause_on_one_node_comes_before_the_symptom_on_another():
    logs = {
        "node1": traceback(PEER),
        "node2": traceback("\x1b[31mValueError: odd head size\x1b[0m"),
    }
    cause, symptom = explain(
        "".join(indent(log, f"{node}: ") for node, log in logs.items())
    ).results
    assert (cause.nodes, symptom.check, symptom.caused_by) == (("node2",), "vllm.peer", cause.key)
    [cause] = causes_in({node: log.splitlines() for node, log in logs.items()})
    assert (cause.nodes, "“ValueError: odd head size”" in cause.summary) == (("node2",), True)


def test_a_kill_follows_from_the_kernels_lack_of_memory_but_not_from_a_slow_link():
    memory = "[ 91.0] Out of memory: Killed process 71 (python3)\n"
    assert [result.caused_by for result in explain(memory + "Killed\n").results] == [
        "",
        "memory.exhausted@",
    ]
    assert [
        result.caused_by for result in explain(CASES["slow link"].text + "Killed\n").results
    ] == ["", ""]


def test_tcp_sockets_are_not_taken_for_the_cause_of_a_crash():
    crash, sockets = explain(
        "u:1:1 [0] NCCL INFO Using network Socket\n" + ENDINGS["python"][0]
    ).results
    assert (crash.check, sockets.check, sockets.caused_by) == ("log.error", "nccl.sockets", "")


@pytest.mark.parametrize(
    ("last_error", "check"),
    [
        ("Failed to initialize any NET plugin", "nccl.no_device"),
        ("Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 60", "nccl.duplicate_gpu"),
        ("Bootstrap : no socket interface found", "nccl.interface"),
    ],
)
def test_nccl_errors_as_pytorch_reports_them_without_nccl_debug(last_error, check):
    """PyTorch 2.11.0 with NCCL 2.28.9 printed these on an H200."""
    error = (
        "torch.distributed.DistBackendError: NCCL error in:"
        " /pytorch/torch/csrc/distributed/c10d/NCCLUtils.cpp:93, invalid usage (run with"
        " NCCL_DEBUG=WARN for details), NCCL version 2.28.9\nncclInvalidUsage: This usually"
        f" reflects invalid usage of NCCL library.\nLast error:\n{last_error}"
    )
    cause, *rest = explain(
        indent(traceback(error, "<module>"), "[rank0]: ") + TORCHRUN.format(1)
    ).results
    assert (cause.check, {result.caused_by for result in rest}) == (check, {cause.key})


def test_a_launch_tells_of_a_known_line_at_once_but_not_of_a_mere_warning():
    assert [result.check for result in named_in(ERROR + "CUDA out of memory")] == [
        "vllm.out_of_memory"
    ]
    assert named_in(WARNING + "CUDA out of memory, trying a smaller batch") == named_in("") == []
