"""What a simulation costs beside the training that it contains."""

import resource
import subprocess
import sys
import tempfile

from scripts.benchmarks.timing import seconds
from scripts.experiments.lab import Lab, print_table

# The same 30 parties, 5 rounds and 2 epochs as anyone would write them, with nothing of Covey's.
_PLAIN_TRAINING = """
import gzip, sys, torch
from torch import nn
torch.set_num_threads(1)
def read(name, skip):
    data = gzip.open(f"{sys.argv[1]}/train-{name}-ubyte.gz").read()
    return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=skip)
x, y = (read("images-idx3", 16).view(-1, 784) - 33.0) / 78.6, read("labels-idx1", 8).long()
for share in torch.randperm(len(y)).chunk(30):
    layers = nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)
    model = nn.Sequential(*layers)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for epoch in range(10):
        for batch in share[torch.randperm(len(share))].split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimiser.step()
"""


def cost(lab: Lab) -> None:
    """Whole commands, start-up included; the best of one run for each seed."""
    with tempfile.TemporaryDirectory() as out:
        simulate = ["-m", "covey.client.cli", "simulate", f"--data={lab.mnist}", f"--out={out}"]
        simulate.append("--baselines=none")
        commands = {
            "plain training": ["-c", _PLAIN_TRAINING, str(lab.mnist)],
            "simulation, one worker": [*simulate, "--workers=1"],
            "simulation, all cores": simulate,
        }
        times = [list(map(_seconds, commands.values())) for _ in range(lab.seeds)]
        best = map(min, zip(*times, strict=True))
        rows = [[name, found] for name, found in zip(commands, best, strict=True)]
        rows.append(
            ["1,000 parties, one worker", _seconds([*simulate, "--workers=1", "--parties=1000"])]
        )
    print_table(["", "Seconds"], rows)
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"\nLargest process: {largest / 2**20:.2f} GiB")


def _seconds(arguments: list[str]) -> float:
    command = [sys.executable, *arguments]
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
