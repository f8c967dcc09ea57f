"""Time ALE of a PyTorch perceptron, against the time spent inside the model.

    python benchmarks/networks.py [rows]

The perceptron has 3.2 million weights, and X has 20 columns: 1,000,000 rows on a CUDA
device if there is one, and otherwise 1,000 on the CPU. A last run has 1,000,000 rows
and a single layer, and so shows what a call costs beside its model.
"""

import sys
import time

import torch

from sklearn_ale import accumulated_local_effects

N_COLUMNS, WIDTH, N_HIDDEN, MILLION = 20, 1024, 4, 1_000_000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
clock = time.perf_counter if DEVICE == "cuda" else time.process_time


class Timed(torch.nn.Module):
    """Notes when each call begins and ends, without making a GPU wait."""

    def __init__(self, layers):
        super().__init__()
        self.layers, self.spans = layers, []

    def forward(self, X):
        start = self.now()
        answer = self.layers(X)
        self.spans.append((start, self.now()))
        return answer

    def now(self):
        if DEVICE == "cpu":
            return clock()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def seconds(self):
        if DEVICE == "cpu":
            return sum(end - start for start, end in self.spans)
        torch.cuda.synchronize()
        return sum(start.elapsed_time(end) for start, end in self.spans) / 1000


def perceptron():
    layers = [torch.nn.Linear(N_COLUMNS, WIDTH), torch.nn.ReLU()]
    for _ in range(N_HIDDEN - 1):
        layers += [torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(WIDTH, 1))


def measure(layers, X, n_jobs=None):
    """Return the seconds of a whole call, and those inside the model."""
    model = Timed(layers).to(DEVICE).eval()
    accumulated_local_effects(model, X[:50])  # which loads the device's kernels
    model.spans.clear()
    start = clock()
    accumulated_local_effects(model, X, n_jobs=n_jobs)
    return clock() - start, model.seconds()


if __name__ == "__main__":
    torch.manual_seed(0)
    n_rows = (
        int(sys.argv[1]) if sys.argv[1:] else {"cuda": MILLION, "cpu": 1000}[DEVICE]
    )
    if DEVICE == "cpu":
        torch.set_num_threads(1)
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU, one thread")
    X, layers = torch.randn(n_rows, N_COLUMNS, device=DEVICE), perceptron()
    total, inside = measure(layers, X)
    runs = {"a tensor": total, "an array": measure(layers, X.cpu().numpy())[0]}
    if (
        DEVICE == "cuda"
    ):  # threads overlap, so the model's time is that of the first run
        runs["a tensor, n_jobs=4"] = measure(layers, X, n_jobs=4)[0]
    print(f"{n_rows:,} rows take {inside:.2f} s inside the model")
    for name, seconds in runs.items():
        print(f"X as {name}: {seconds:.2f} s, {seconds / inside:.2f} times that")
    X = torch.randn(MILLION, N_COLUMNS, device=DEVICE)
    total, inside = measure(torch.nn.Linear(N_COLUMNS, 1), X)
    print(f"{MILLION:,} rows take {total - inside:.2f} s outside the model")
