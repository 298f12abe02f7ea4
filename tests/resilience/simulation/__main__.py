import sys
import tempfile
from pathlib import Path

from tests.resilience.simulation.run import simulator

with tempfile.TemporaryDirectory() as scratch, simulator(Path(scratch)) as simulate:
    world = simulate(int(sys.argv[1]))
print(*world.story(), *(f"BROKEN: {violation}" for violation in world.violations), sep="\n")
sys.exit(bool(world.violations))
