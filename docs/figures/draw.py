"""Draw the README's figure: ``python docs/figures/draw.py``."""

from pathlib import Path

import matplotlib.pyplot as plt

import fdakacz as fk

fuel = fk.load_dataset("gasoline")
figure, (spectra, slope) = plt.subplots(1, 2, figsize=(10, 3), layout="constrained")
deviations = fuel.absorbance - fuel.absorbance.mean("sample")
colours = plt.cm.ScalarMappable(plt.Normalize(fuel.octane.min(), fuel.octane.max()))
for curve, octane in zip(deviations.values, fuel.octane.values, strict=True):
    spectra.plot(fuel.wavelength, curve, color=colours.to_rgba(octane), linewidth=0.6)
figure.colorbar(colours, ax=spectra, label="octane")
spectra.set(xlabel="wavelength [nm]", ylabel="absorbance less its mean", title="60 spectra of gasoline")
fk.KaczmarzRegressor().fit(fuel.absorbance, fuel.octane).slope_.plot(slope).set_title(
    "the slope β for octane"
)
figure.savefig(Path(__file__).with_name("slope.png"), dpi=100)
