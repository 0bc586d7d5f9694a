"""The paper's three cars (Table 1) and box exchange (Figure 5), simulated.

python experiments/energy_examples.py [PICTURE.png]
"""

import sys

import pandas as pd
from matplotlib.figure import Figure

from gmm_torch import report
from gmm_torch.energy import energies, examples, s_distances

if __name__ == "__main__":
    cars, (walkers, mass) = examples.three_cars(), examples.box_exchange()
    driving, walking = energies(cars), energies(walkers, mass=mass)
    action, names = driving.action()[0], cars.track_ids[0]
    print("S-distances, as shares of the greatest action:")
    print(pd.DataFrame(s_distances(action, action) / action.max(), names, names).round(3))
    print("Energy before and after the exchange:")
    print(pd.DataFrame(walking.hamiltonian[0, :, [0, -1]], walkers.track_ids[0], ["before", "after"]))
    if sys.argv[1:]:
        figure = Figure(figsize=(9, 3), layout="constrained")
        for axis, found, clips in zip(
            figure.subplots(1, 2), (driving, walking), (cars, walkers), strict=True
        ):
            report.plot_signatures(axis, found.hamiltonian[0], clips.track_ids[0])
        figure.savefig(sys.argv[1])
