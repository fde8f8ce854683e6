"""One measurement for `benchmarks.timing`, in a process of its own. It imports little itself."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.stages import sampled


def main() -> None:
    """Arguments: the report's file, then `cli ARGUMENT...` or `python WARM_UP STATEMENT`."""
    report, kind, *arguments = sys.argv[1:]
    names: dict[str, object] = {}
    if kind == "python":
        exec(f"import kinmask\n{arguments[0]}", names)
    start = time.perf_counter()
    with sampled() as stages:
        if kind == "python":
            exec(arguments[1], names)
        else:
            from kinmask.cli import main as command_line

            sys.argv = ["kinmask", *arguments]
            with suppress(KeyboardInterrupt):
                try:
                    command_line()
                except SystemExit as end:
                    if end.code:
                        raise
    # The usual figure, from getrusage, includes the peak of the parent process.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    found = {"seconds": time.perf_counter() - start, "peak_mb": int(peak) / 1024, "stages": stages}
    Path(report).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
