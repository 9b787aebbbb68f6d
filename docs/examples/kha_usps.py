"""The Hebbian variants, and denoising. Usage: python kha_usps.py usps.npz picture.png"""

import sys
import warnings

import numpy as np
from matplotlib.figure import Figure

from elefant.kernels import GaussKernel
from elefant.kha import KernelPCA

digits = np.load(sys.argv[1])
X, kernel = digits["X"][:1000].astype(float), GaussKernel.from_lengthscale(8)
least = np.linalg.norm(KernelPCA(1000, kernel).fit(X).eigenvalues_[16:])

left, right = Figure(figsize=(9, 3.4), layout="constrained").subplots(1, 2)
warnings.filterwarnings("ignore", "KernelPCA did not converge")
for solver in ("kha", "kha-et", "kha-smd"):
    model = KernelPCA(16, kernel, solver=solver, tol=1e-9, max_iter=20).fit(X)
    excess = model.history_["reconstruction error"] / least - 1
    print(solver, f"{excess[-1]:.2g}")
    left.semilogy(range(1, 21), excess, label=solver)
left.set(xlabel="pass", ylabel="excess reconstruction error", xticks=[1, 5, 10, 15, 20])
left.legend()

clean = digits["X_test"][np.unique(digits["y_test"], return_index=True)[1]]
noisy = clean + np.random.default_rng(0).normal(0, 0.5, clean.shape)
model = KernelPCA(256, kernel).fit(X)
rows = np.array([clean, noisy, model.inverse_transform(model.transform(noisy))])
right.imshow(np.hstack(np.hstack(rows.reshape(3, 10, 16, 16))), cmap="gray_r", vmin=-1, vmax=1)
right.set(xticks=[], yticks=[8, 24, 40], yticklabels=["clean", "noisy", "denoised"])
right.figure.savefig(sys.argv[2], dpi=90)
