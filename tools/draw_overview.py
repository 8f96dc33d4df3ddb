"""Draws docs/overview.png, the picture in docs/thresholds.md. Needs the report extra."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import dpm

REGIONS = ListedColormap(["#ececec", "#bcd7ec", "#fbd9b0", "#bfe3cf"])
POINTS = np.array(["#1f6aa5", "#d9780a", "#22875a"])
PANELS = {
    "LogisticRegression()": LogisticRegression(),
    "dpm.OpenSetClassifier(LogisticRegression())": dpm.OpenSetClassifier(
        LogisticRegression(), random_state=0
    ),
}

X, y = make_blobs(360, centers=[(-4, -1), (0, 2), (1, -2.2)], cluster_std=0.7, random_state=0)
strangers, _ = make_blobs(25, centers=[(6.2, 1.4)], cluster_std=0.6, random_state=0)
grid = np.stack(np.meshgrid(np.linspace(-8, 9, 680), np.linspace(-5.2, 5.2, 416)), axis=-1)

figure = Figure(figsize=(9, 3.1), layout="constrained")
for axes, (title, model) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
    answers = model.fit(X, y).predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    axes.imshow(answers, REGIONS, vmin=-1, vmax=2, origin="lower", extent=(-8, 9, -5.2, 5.2))
    axes.scatter(*X.T, c=POINTS[y], s=6, linewidths=0)
    axes.scatter(*strangers.T, c="#333333", marker="x", s=16, linewidths=1)
    caught = np.mean(model.predict(strangers) == -1)
    axes.text(6.2, -1.9, f"never taught:\n{caught:.0%} unknown", ha="center", fontsize=9)
    axes.set_title(title, family="monospace", fontsize=10)
    axes.set_axis_off()
figure.savefig(Path(__file__).parents[1] / "docs" / "overview.png", dpi=110)
