"""Are the disks of an old region lighter than those of a young one? The data are simulated."""

import matplotlib.pyplot as plt

import truncsurv as ts

disks = ts.read("data/disks.csv")
dust = ts.Sample("Mdust", data=disks)  # Cells such as "<0.84" are read as upper limits.

medians = {region: ts.kaplan_meier(dust[disks["region"] == region]).median() for region in ("young", "old")}
comparison = ts.compare(dust, by="region")
for region, median in medians.items():
    print(f"{region}: {median}")
print(comparison)

figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
comparison.plot(ax)
ax.set(xlabel=r"Dust mass [M$_\oplus$]", ylabel="Fraction of disks above this mass")
figure.savefig("disk_masses.png", dpi=110)
