"""Training speed against pyTsetlinMachine, and two threads against one.

    pip install pyTsetlinMachine
    python benchmarks/tsetlin_speed.py DATA      # DATA holds images/mnist.npz

The setting: the first 10,000 MNIST rows, pixel > 75, 200 unweighted clauses a class, T = 50,
s = 10, budget 8, three epochs. A time is that of a whole `fit`, the best of several.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from pyTsetlinMachine.tm import MultiClassTsetlinMachine

from hdlgen import TsetlinClassifier

EPOCHS = 3


def timed(call, *args, **settings):
    wall, cpu = time.perf_counter(), time.process_time()
    call(*args, **settings)
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=15)
    args = parser.parse_args()
    mnist = np.load(args.data / "images/mnist.npz")
    x, test = ((mnist[k][:10_000] > 75).reshape(-1, 784) for k in ("x_train", "x_test"))
    x, test, y = x.astype(np.uint32), test.astype(np.uint32), mnist["y_train"][:10_000]

    def show(name, times, predictions):
        wall, cpu = np.min(times, axis=0) / EPOCHS
        accuracy = np.mean([np.mean(each == mnist["y_test"]) for each in predictions])
        print(f"{name:20} {wall:.4f} wall and {cpu:.4f} CPU seconds an epoch, {accuracy:.2%}")
        return wall, cpu

    peer = MultiClassTsetlinMachine(200, 50, 10.0, indexed=False, max_included_literals=8)
    times = [timed(peer.fit, x, y, epochs=EPOCHS)]
    _, peer_cpu = show("pyTsetlinMachine", times, [peer.predict(test)])

    TsetlinClassifier(epochs=1).fit(x[:100], y[:100])  # loads or compiles the kernels
    times, predictions = {1: [], 2: []}, {1: [], 2: []}
    for seed in range(args.repeats):
        for threads in times:
            ours = TsetlinClassifier(200, 50, 10, 8, EPOCHS, n_jobs=threads, random_state=seed)
            times[threads].append(timed(ours.fit, x, y))
            predictions[threads].append(ours.predict(test))
    one, two = (show(f"hdlgen, {n} thread(s)", times[n], predictions[n]) for n in times)
    print(f"Mean literals: {ours.clause_lengths_.mean():.1f}")
    print(f"One thread is {peer_cpu / one[1]:.1f} times as fast as the peer (CPU time)")
    print(f"Two threads are {one[0] / two[0]:.2f} times as fast as one (wall time)")


if __name__ == "__main__":
    main()
