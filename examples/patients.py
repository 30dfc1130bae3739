"""Print a table of made-up patients for the tutorial: python examples/patients.py > patients.csv"""

import sys

import numpy as np
import pandas as pd


def patients(rows=400, seed=0):
    """Made-up patients, whose risk rises with age and urea and falls with blood pressure."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 96, rows),
            "sex": rng.choice(["female", "male"], rows),
            "urea": rng.gamma(4, 1.8, rows).round(1),
            "systolic": rng.normal(125, 22, rows).round().astype(int),
            "haemoglobin": rng.normal(13.2, 1.8, rows).round(1),
        }
    )
    risk = (table.age - 62) / 14 + (table.urea - 7) / 2.5 - (table.systolic - 125) / 18
    table["outcome"] = np.where(risk + rng.normal(0, 0.5, rows) > 0.3, "admit", "home")
    table.loc[rng.random(rows) < 0.08, "haemoglobin"] = np.nan
    return table


if __name__ == "__main__":
    patients().to_csv(sys.stdout, index=False)
