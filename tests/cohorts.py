"""Made-up patients whose true risks are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search

DIED = "died in hospital or within thirty days of leaving it"
LIVED = "survived_to_the_end_of_follow_up_without_any_readmission"
SEPSIS = "acute respiratory failure or multiple organ failure with sepsis"
WARDS = (SEPSIS, "cardiology", "oncology", "surgery")


def cohort(rows, seed=0):
    """`died` is the rarer class, and sorts first. Sicker patients have their lactate missing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 96, rows),
            "lactate": rng.lognormal(0.6, 0.6, rows).round(2),
            "ph": rng.normal(7.38, 0.08, rows).round(3),
            "ward": rng.choice(WARDS, rows),
            "score": rng.integers(0, 9, rows),
        }
    )
    is_septic = table.ward.isin([SEPSIS, "oncology"])
    odds = 0.05 * (table.age - 60) + 1.6 * np.log(table.lactate) - 11 * (table.ph - 7.38)
    died = rng.random(rows) < expit(odds + 1.5 * is_septic - 3.4)
    table.loc[rng.random(rows) < np.where(died, 0.3, 0.05), "lactate"] = np.nan
    return table.assign(outcome=np.where(died, DIED, LIVED))


def dataset(table):
    return dataset_from_arrays(table.iloc[:, :-1], table.iloc[:, -1])


def learned(table, method="score", rules=(), monotone=(), **settings):
    """The circuit that a build would ship, with no time spent on synthesis."""
    options = BuildOptions(method=method, rules=rules, monotone=monotone).with_settings(settings)
    found = search(Inputs(dataset(table)), options)
    return found.calibrated(found.constrain(found.learned.circuit))
