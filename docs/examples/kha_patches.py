"""Denoising by the components of an image's own patches. Usage: python kha_patches.py picture.png

The photograph is scikit-learn's china.jpg, by danielbuechele, under CC BY 2.0.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

from elefant.kernels import GaussKernel
from elefant.kha import KernelPCA

clean = (
    load_sample_image("china.jpg")[:384, :384].reshape(96, 4, 96, 4, 3).mean(axis=(1, 3, 4)) / 255
)
noisy = clean + np.random.default_rng(0).normal(0, 0.15, clean.shape)
patches = extract_patches_2d(noisy, (11, 11)).reshape(-1, 121)

model = KernelPCA(20, GaussKernel(0.01)).fit(patches[::7])
restored = model.inverse_transform(model.transform(patches))
denoised = reconstruct_from_patches_2d(restored.reshape(-1, 11, 11), clean.shape)

figure = Figure(figsize=(7.5, 2.8), layout="constrained")
images = {"clean": clean, "noisy": noisy, "denoised": denoised}
for ax, (name, image) in zip(figure.subplots(1, 3), images.items(), strict=True):
    error = np.sqrt(np.mean((image - clean) ** 2))
    print(name, f"{error:.3f}")
    ax.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    ax.set(title=f"{name}: error {error:.3f}", xticks=[], yticks=[])
figure.savefig(sys.argv[1], dpi=80)
