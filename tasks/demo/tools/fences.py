"""Loading and deleting an nftables table. No simulated program is a stranger, so the rules have nothing to stop."""

from tasks.demo.process import Exit, Process


def nft(process: Process, args: list[str]) -> None:
    process.need_root("Operation not permitted (you must be root)")
    if args[0] == "-f" and process.host.read(args[1]) is None:
        raise Exit(f'Error: Could not open file "{args[1]}": No such file or directory')
