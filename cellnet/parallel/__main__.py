"""Starts a script in several processes: `python -m cellnet.parallel --processes 2 train.py`.

Without `--processes`, this process joins a run that srun or mpirun started, and runs the script.
"""

import argparse
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from cellnet.parallel._processes import abandon, join

#: How long the other processes get to report the loss of one, and then to obey SIGTERM.
GRACE_SECONDS = 3


def main() -> int:
    """Run the command line, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m cellnet.parallel", description=__doc__)
    parser.add_argument("--processes", type=int, help="how many to start on this host")
    parser.add_argument("--hosts", type=int, default=1, help="how many hosts run this command")
    parser.add_argument("--host-rank", type=int, default=0, help="this host's number, from 0")
    parser.add_argument("--coordinator", metavar="ADDRESS:PORT", help="where host 0 listens")
    parser.add_argument("--local-rank", type=int, help=argparse.SUPPRESS)
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not Path(options.script).is_file():
        parser.error(f"there is no script {options.script!r}")
    if options.processes is None and (options.hosts > 1 or options.coordinator):
        parser.error("--hosts and --coordinator need --processes")
    if options.processes is not None and options.processes < 1:
        parser.error(f"--processes must be at least 1, got {options.processes}")
    if not 0 <= options.host_rank < options.hosts:
        parser.error(f"--host-rank must be below --hosts {options.hosts}, got {options.host_rank}")
    if options.hosts > 1 and options.coordinator is None:
        parser.error("several hosts need --coordinator ADDRESS:PORT")
    if options.coordinator is not None and not re.fullmatch(r".+:\d+", options.coordinator):
        parser.error(f"--coordinator must be ADDRESS:PORT, got {options.coordinator!r}")
    if options.processes is None or options.local_rank is not None:
        return _work(options)
    return _supervise(options)


def _work(options: argparse.Namespace) -> int:
    """Join the run before the script can choose a device, and run the script."""
    if options.processes is None:
        try:
            join()
        except ValueError as error:
            sys.exit(f"cellnet.parallel: give --processes, or run under srun or mpirun. {error}")
    else:
        rank = options.host_rank * options.processes + options.local_rank
        size = options.hosts * options.processes
        os.environ.update(RANK_ID=str(rank), RANK_SIZE=str(size))  # as MindSpore's scripts expect
        join(
            coordinator_address=options.coordinator,
            coordinator_bind_address=options.coordinator,
            num_processes=size,
            process_id=rank,
            local_device_ids=_own_gpu(options),
            cluster_detection_method="deactivate",
        )
    sys.argv = [options.script, *options.arguments]
    sys.path.insert(0, str(Path(options.script).resolve().parent))
    try:
        runpy.run_path(options.script, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code and not isinstance(leaving.code, int):
            print(leaving.code, file=sys.stderr)
        if leaving.code:
            abandon(leaving.code if isinstance(leaving.code, int) else 1)
    return 0


def _own_gpu(options: argparse.Namespace) -> list[int] | None:
    """A host's only process gets all its GPUs; otherwise each gets one."""
    return None if options.processes == 1 else [options.local_rank]


def _supervise(options: argparse.Namespace) -> int:
    """Start this host's processes. When one fails, or this one is told to end, end them all."""
    command = [sys.executable, "-m", "cellnet.parallel"]
    if options.coordinator is None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            command += ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}"]
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    workers: list[subprocess.Popen[bytes]] = []
    try:
        for rank in range(options.processes):
            workers.append(subprocess.Popen([*command, f"--local-rank={rank}", *sys.argv[1:]]))
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            time.sleep(0.05)
        for rank, code in enumerate(codes):
            if code:
                how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
                print(f"cellnet.parallel: local process {rank} {how}.", file=sys.stderr)
        _wait(workers)
        return next((128 - code if code < 0 else code for code in codes if code), 0)
    finally:
        for end in (subprocess.Popen.terminate, subprocess.Popen.kill):
            for worker in workers:
                end(worker)
            _wait(workers)


def _wait(workers: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while any(worker.poll() is None for worker in workers) and time.monotonic() < deadline:
        time.sleep(0.05)


if __name__ == "__main__":
    sys.exit(main())
