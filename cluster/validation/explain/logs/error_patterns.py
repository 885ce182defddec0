"""Holds the patterns by which programs other than Python report an error or an abnormal end."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Errors that no program survives.
DEADLY = _any_of(
    r"what\(\): ",  # an uncaught C++ exception
    r"\b[Aa]ssert(?:ion)?\b.{0,300} failed\b|failed assertion|GGML_ASSERT|\bCheck failed: ",
    r"^\S+\.(?:c|cc|cpp|cu|cuh|h|hpp):\d+: [a-z]* ?(?:error|fail)",
    # Rust, Go.
    r"panicked at |^panic: |^memory allocation of \d+ bytes failed|has overflowed its stack",
    r"\bfatal (?:runtime )?error: |^FATAL\b|^Fatal (?!Python)|LLVM ERROR",
    r"Fatal Python error: (?!Aborted|Segm|Bus|Illegal)",
    r"\bCUDA (?:\w+ )?[Ee]rror\b[ :]|\b(?:Cuda|CUDA|NCCL) failure\b",
    r"\bCU(?:BLAS|DNN)_STATUS_(?!SUCCESS)",
    # glibc.
    r"^double free or |^(?:free|malloc|realloc|munmap_chunk)\(\): |^corrupted (?:size|double|top)",
    r"\*\*\* [\w ]{1,60} detected \*\*\*|stack smashing detected",
    r"^pure virtual method called|Sanitizer: ?[A-Za-z]",
    r"^Exception in thread \"main\"|^Unhandled [Ee]xception\b",  # Java, .NET
    r"^\S+\.rb:\d+:in .{1,300}\([\w:]+\)$|^(?!\S*[Ww]arn).{1,300} at \S+ line \d+\.$",  # Ruby, Perl
    r"^(?:PANIC|Fatal): |\blevel\"?[=:] ?\"?(?i:fatal|panic|critical)\b|^Out of memory\b(?!: Kill)",
    r"Error response from daemon",
)

_REFUSALS = (
    "command not found|not found|No such file or directory|Permission denied|Operation not"
    " permitted|unbound variable|Connection refused|Connection timed out|No route to host"
)
# Errors of a command, after which a script may go on.
COMPLAINT = _any_of(
    r"^(?:\S{1,200}: |ptxas |nvcc |nvlink )?(?:[Ee]rror|fatal)(?:\[\w+\])? ?: \S",
    r"^(?:\S{1,200}: )?[Ee]rror (?:loading|while|during) ",
    # Compilers.
    r"^\S+\(\d+\): (?:catastrophic )?error|; error ?: |^CMake Error|undefined reference to",
    r"error while loading shared libraries|symbol lookup error",
    # Shells.
    rf"^(?!NCCL)\S{{1,200}}: (?:.{{0,300}}: )?(?:{_REFUSALS})$|^\S+: (?:line \d+: )?syntax error",
    r"^python[\d.]*: can't open file|: No module named ",
    r"^docker: |^E: |^curl: \(\d+\)|^Host key verification failed",
)

# A last word that has no level, such as "server: failed to start".
GIVING_UP = re.compile(
    r"(?i)(?:\S{1,200}: ){0,2}"
    r"(?:failed to|unable to|cannot|could not|couldn't|can't|aborting|giving up|exiting due to)\b"
    r"|.{0,200}\b(?:has crashed|crashed unexpectedly|died unexpectedly|fatal error)\b"
)

_SIGNALS = (
    "Aborted|Abort trap|Segmentation fault|Illegal instruction|Floating point"
    " exception|Trace/breakpoint trap|Bus error|Killed"
)
_FAILURE = (  # an exit status other than success, Ctrl-C or a request to stop
    r"(?!143|130|-15|-2\b|15/)-?[1-9]"
)
# Lines that say that a program ended abnormally, but not why.
ENDING = _any_of(
    rf"(?:^|: line \d+: \d+ |^\d+ )(?:{_SIGNALS})\b(?! by| process)",
    r"\(core dumped\)|Fatal Python error",
    r"terminate called |terminating (?:due to|with) uncaught|\bggml_abort\b",
    r"^goroutine \d+ \[running\]",
    r"\bSIG(?:SEGV|ABRT|ILL|FPE|BUS)\b(?! handler)|Segfault encountered",
    r"(?:[Cc]aught|[Rr]eceived|by|on|with|to) signal:? (?:4|6|7|8|9|11)\b",
    r"Process received signal|MPI_ABORT was invoked|called MPI_Abort",
    r"Check failure stack trace|^==\d+== ?ABORTING",
    r"^zsh: (?:killed|abort|segmentation fault|bus error|illegal)|^Abort(?:ing)?[.!]*$",
    r"\bSIGKILL received",
    # A shell's job; the kernel.
    rf"^Exit {_FAILURE}\d* |: segfault at \w+ ip |unexpected fatal signal",
    r"\b[Ee]xit(?:ed|ing)? ?(?:with )?(?:non-zero )?(?:exit )?(?:[Cc]ode|status)\"?"
    rf"[ :=(]{{1,4}}{_FAILURE}",
    rf"\b(?:Exited|Restarting|non-zero exit) \({_FAILURE}|returned a non-zero code",  # Docker
    rf"code=(?:exited|killed|dumped), status={_FAILURE}|Failed with result '",  # systemd
    r"^g?make(?:\[\d+\])?: \*\*\* |^FAILED: |^compilation terminated|Application startup failed",
)
