"""Times Turnout against its peers. Run `make bench`, or `python -m bench --help` for the options."""

import os

# Set before NumPy loads: its idle BLAS threads would spin beside the runtime being timed.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
