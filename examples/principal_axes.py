"""Plot the principal axes of a cloud of points in two dimensions. Writes principal_axes.png."""

import numpy as np
from matplotlib.figure import Figure

from pcacompress import PCA

random = np.random.default_rng(0)
points = random.multivariate_normal(mean=[3, 2], cov=[[3, 1.6], [1.6, 1.4]], size=400)

pca = PCA(2)
scores = pca.fit_transform(points)

figure = Figure(figsize=(10, 4.6), layout="constrained")
before, after = figure.subplots(1, 2)
before.scatter(*points.T, s=10, color="silver")
after.scatter(*scores.T, s=10, color="silver")
for index, axis in enumerate(pca.components_):
    length = 2 * np.sqrt(pca.explained_variance_[index])  # two standard deviations
    label = f"axis {index + 1}: {pca.explained_variance_ratio_[index]:.1%} of the variance"
    style = {"color": f"C{index}", "width": 0.05, "length_includes_head": True}
    before.arrow(*pca.mean_, *axis * length, label=label, **style)
    after.arrow(0, 0, *np.eye(2)[index] * length, **style)
    print(f"{label}, along {axis.round(3)}")

before.set(title="The points and their principal axes", xlabel="x", ylabel="y")
after.set(title="The same points after transform", xlabel="score 1", ylabel="score 2")
before.legend()
for axes in before, after:
    axes.set_aspect("equal", adjustable="datalim")
figure.savefig("principal_axes.png")
