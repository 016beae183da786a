"""Which columns of the flights table does the arrival delay depend on?

Flights of one day share their weather, so these rows are not truly independent and the
p-values are too small. With this many rows, read the effect sizes.
"""

from flights import load_flights

import fsic_fast


def main() -> None:
    flights = load_flights()
    result = fsic_fast.pairwise(flights.drop(columns="arr_delay"), flights["arr_delay"])
    table = result.to_frame().sort_values("effect_size", ascending=False)
    print(table[["x", "effect_size", "qvalue", "n_samples"]].to_string(index=False))
    for name, reason in result.reasons.items():
        print(f"{name} was not tested: {reason}")


if __name__ == "__main__":
    main()
