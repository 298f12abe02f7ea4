"""The command line."""

import sys

# Here, since the modules of this package can't even be imported there.
if sys.platform == "win32":
    sys.exit("loopd: Loopd runs on Linux and macOS. On Windows, install it in WSL (`wsl --install`).")
