"""Starts the `restride` command. It lies outside the package, so that the command does not wait for NumPy to load."""

import os
import signal
import sys


def main() -> None:
    command = os.path.join(os.path.dirname(__file__), "restride", "restride")
    if sys.platform == "win32":
        import subprocess

        # No process can take another's place here, so this one waits, and leaves Ctrl-C to the command.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.exit(subprocess.call([command + ".exe", *sys.argv[1:]]))
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(command, ["restride", *sys.argv[1:]])
