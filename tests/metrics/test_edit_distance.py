import random

from seatrial.metrics.definitions.consistency import edit_distance


def by_the_table(first, second):
    row = list(range(len(second) + 1))
    for number, item in enumerate(first, 1):
        above = row
        row = [number]
        for place, other in enumerate(second):
            row.append(min(above[place] + (item != other), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def test_it_equals_the_textbook_table_on_random_sequences():
    draw = random.Random(0)
    for _ in range(500):
        longest = draw.choice([3, 10, 80])
        first, second = (draw.choices(range(draw.randint(1, 5)), k=draw.randint(0, longest)) for _ in range(2))
        assert edit_distance(first, second) == by_the_table(first, second)
