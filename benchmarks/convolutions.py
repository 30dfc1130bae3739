"""Train a small CNN on MNIST, convert it, and count the test images on which the two agree."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

import hdlgen
from hdlgen.artifacts.folder import BuildFolder

EPOCHS, BATCH, CALIBRATION_ROWS = 2, 64, 5000


def trained(images, labels):
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 10)),
    )
    optimiser = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimiser.step()
    return model.eval()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="an .npz file of x_train, y_train, x_test, y_test")
    parser.add_argument("output", type=Path, help="a folder for the network and its circuit")
    parser.add_argument("--cycles", type=int, help="also simulate the folded Verilog")
    args = parser.parse_args()
    data = np.load(args.mnist)
    train, test = (np.float32(data[name][:, None] / 255) for name in ("x_train", "x_test"))
    args.output.mkdir(parents=True, exist_ok=True)
    if not (saved := args.output / "network.pt").exists():
        torch.save(trained(torch.tensor(train), torch.tensor(data["y_train"]).long()), saved)
    model = torch.load(saved, weights_only=False)
    with torch.no_grad():
        expected = torch.cat([model(part) for part in torch.tensor(test).split(500)]).argmax(1)
    print(f"network: {np.mean(expected.numpy() == data['y_test']):.2%} right")

    def report(name, answers, start):
        agreed, right = np.mean(answers == expected.numpy()), np.mean(answers == data["y_test"])
        seconds = time.process_time() - start
        print(f"{name}: agrees on {agreed:.2%}, {right:.2%} right, {seconds:.0f} CPU seconds")

    start = time.process_time()
    circuit = hdlgen.convert(model, train[:CALIBRATION_ROWS])
    print(f"converted in {time.process_time() - start:.0f} CPU seconds")
    start = time.process_time()
    report("model.json", circuit.predict(test), start)
    if args.cycles:
        start = time.process_time()
        hdlgen.export(circuit, args.output / "circuit", targets=["folded"], cycles=args.cycles)
        report("folded.v", BuildFolder(args.output / "circuit").run(test), start)


if __name__ == "__main__":
    main()
