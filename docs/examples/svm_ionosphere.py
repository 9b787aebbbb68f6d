"""C-SVC and ν-SVC over a grid. Usage: python svm_ionosphere.py ionosphere.csv picture.png"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from elefant.svm import SVC, NuSVC

table = pd.read_csv(sys.argv[1])
X, y = table.iloc[:, :-1], table.iloc[:, -1]
scales = [0.01, 0.03, 0.1, 0.3, 1.0]
searches = [(SVC(), "C", [0.1, 1, 10, 100, 1000]), (NuSVC(), "nu", [0.6, 0.5, 0.3, 0.2, 0.1])]
folds = StratifiedKFold(10, shuffle=True, random_state=0)

figure = Figure(figsize=(8, 3.6), layout="constrained")
for ax, (model, name, values) in zip(figure.subplots(1, 2), searches, strict=True):
    grid = [{name: [value], "kernel__scale": scales} for value in values]
    search = GridSearchCV(model, grid, cv=folds).fit(X, y)
    print(type(model).__name__, search.best_params_, f"{search.best_score_:.3f}")
    accuracy = 100 * search.cv_results_["mean_test_score"].reshape(len(values), -1)
    ax.imshow(accuracy, cmap="YlGn", vmin=80, vmax=104, aspect="auto")
    for (row, column), value in np.ndenumerate(accuracy):
        ax.text(column, row, f"{value:.1f}", ha="center", va="center")
    ax.set_xticks(range(len(scales)), scales)
    ax.set_yticks(range(len(values)), values)
    ax.set(title=f"{type(model).__name__}: accuracy, %", xlabel="kernel scale", ylabel=name)
figure.savefig(sys.argv[2], dpi=90)
