"""Draw the README's figure: ``python docs/figures/draw.py``."""

from pathlib import Path

import matplotlib.pyplot as plt

import fdakacz as fk

meat = fk.load_dataset("tecator")
figure, (spectra, slope) = plt.subplots(1, 2, figsize=(10, 3), layout="constrained")
colours = plt.cm.ScalarMappable(plt.Normalize(meat.fat.min(), meat.fat.max()))
for curve, fat in zip(meat.absorbance.values[::4], meat.fat.values[::4], strict=True):
    spectra.plot(meat.wavelength, curve, color=colours.to_rgba(fat), linewidth=0.7)
figure.colorbar(colours, ax=spectra, label="fat [%]")
spectra.set(xlabel="wavelength [nm]", ylabel="absorbance", title="spectra of meat")
fk.KaczmarzRegressor().fit(meat.absorbance, meat.fat).slope_.plot(slope).set_title("the slope β for fat")
figure.savefig(Path(__file__).with_name("slope.png"), dpi=100)
