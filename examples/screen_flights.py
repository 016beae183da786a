"""Which columns of the flights table does the arrival delay depend on?

Flights of one day share their weather, so each day is a group. The season makes neighbouring
days alike too, so do not trust the p-values of the calendar's own columns.
"""

from flights import load_flights

import fsic_fast


def main() -> None:
    flights = load_flights()
    others = flights.drop(columns=["arr_delay", "date", "tailnum", "time_hour"])
    result = fsic_fast.pairwise(
        others, flights["arr_delay"], rows=fsic_fast.Groups(flights["date"])
    )
    table = result.to_frame().sort_values("effect_size", ascending=False)
    print(table[["x", "effect_size", "qvalue", "n_samples"]].to_string(index=False))
    for name, reason in result.reasons.items():
        print(f"{name} was not tested: {reason}")


if __name__ == "__main__":
    main()
