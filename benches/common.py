"""What the benchmarks share."""

import os
from pathlib import Path

# The command that is measured.
OPPLACE = os.environ.get("OPPLACE", str(Path(__file__).parent.parent / "target/release/opplace"))
