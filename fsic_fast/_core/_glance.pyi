from fsic_fast._typing import Floats

MIN_ORDERED_ROWS: int
MIN_KEY_VALUES: int
CLEAR_ORDER: float

def suspects_of_order(columns: Floats) -> list[int]: ...
def suspects_of_copies(columns: Floats) -> list[int]: ...
