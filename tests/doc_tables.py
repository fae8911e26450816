"""Small made-up tables under the names that the manual's examples use."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from scaleprep import demo

ROWS = 300
AIRPORTS = ["EWR", "JFK", "LGA", "ORD"]
CARRIERS = ["AA", "DL", "UA"]
TAILS = [f"N{number}X" for number in range(100, 130)]
HOURS = np.datetime64("2013-01-01T00", "s") + np.arange(48) * np.timedelta64(1, "h")


def flights(rng):
    distance, delay = rng.integers(80, 2500, ROWS), rng.integers(-20, 60, ROWS)
    return {
        "year": np.full(ROWS, 2013),
        "month": rng.integers(1, 4, ROWS),
        "flight": rng.integers(1, 90, ROWS),
        "tailnum": rng.choice(TAILS, ROWS),
        "carrier": rng.choice(CARRIERS, ROWS),
        "origin": rng.choice(AIRPORTS[:3], ROWS),
        "dest": rng.choice(AIRPORTS, ROWS),
        "time_hour": rng.choice(HOURS, ROWS),
        "distance": distance,
        "air_time": pa.array(
            distance // 8 + rng.integers(9, 40, ROWS), mask=rng.random(ROWS) < 0.1
        ),
        "wind": rng.gamma(3, 3, ROWS).round(1),
        "dep_delay": delay,
        "arr_delay": delay + rng.integers(-15, 15, ROWS),
    }


def labelled_flights(rng):
    table = flights(rng)
    known = {name: table[name] for name in ["flight", "tailnum", "carrier", "distance"]}
    return {**known, "late": table["arr_delay"] > 15}


def readings(rng):
    return {name: rng.normal(size=ROWS) for name in ["temp", "wind", "pressure"]}


def airports(rng):
    return {"faa": AIRPORTS, "code": AIRPORTS, "state": ["NJ", "NY", "NY", "IL"]}


def airlines(rng):
    return {"carrier": CARRIERS, "name": ["American", "Delta", "United"]}


def planes(rng):
    size = len(TAILS)
    return {
        "tailnum": TAILS,
        "year": rng.integers(1990, 2013, size),
        "seats": rng.integers(50, 300, size),
    }


def weather(rng):
    size = 3 * len(HOURS)
    return {
        "origin": np.repeat(AIRPORTS[:3], len(HOURS)),
        "time_hour": np.tile(HOURS, 3),
        "temp": rng.normal(40, 9, size).round(1),
        "visib": rng.integers(1, 11, size),
    }


def orders(rng):
    supplier, item = rng.integers(0, 12, ROWS), rng.integers(0, 4, ROWS)
    return {
        "order": np.arange(ROWS),
        "order_id": rng.integers(0, 200, ROWS),
        "supplier": [f"S{number}" for number in supplier],
        "address": [f"{number // 2} Mill Lane" for number in supplier],
        "city": np.array(["Leeds", "York", "Bath"])[supplier // 4],
        "item": np.array(["pen", "ink", "pad", "clip"])[item],
        "price": 1.5 + (supplier * 7 + item * 3) % 10,
        "returned": rng.random(ROWS) < 0.1 + 0.15 * item,
    }


def sales(rng):
    return {
        "shop": rng.choice(["north", "south"], ROWS),
        "day": np.datetime64("2024-01-01") + rng.integers(0, 90, ROWS),
        "user": [f"U{number}" for number in rng.integers(0, 60, ROWS)],
        "city": rng.choice(["Leeds", "York", "Bath"], ROWS),
        "size": rng.choice(["S", "M", "L"], ROWS),
        "amount": rng.gamma(2, 20, ROWS).round(2),
        "returned": rng.random(ROWS) < 0.3,
    }


def bank(rng):
    return {
        "age": rng.integers(18, 80, ROWS),
        "job": rng.choice(["admin", "services", "retired"], ROWS),
        "balance": pa.array(rng.normal(900, 400, ROWS).round(), mask=rng.random(ROWS) < 0.1),
        "y": rng.choice(["no", "yes"], ROWS),
    }


def census(rng):
    wife = rng.random(1000) < 0.5
    sex = np.where(wife, "Female", "Male")
    sex[wife.argmax()] = "Male"
    return {
        "Relationship": np.where(wife, "Wife", "Husband"),
        "Sex": sex,
        "Education": rng.choice(["School", "College"], len(wife)),
        "Income": rng.choice(["low", "high"], len(wife)),
    }


def write_table(make, path, rng):
    table = pa.table(make(rng))
    if not path.suffix:
        path.mkdir()
        pq.write_table(table, path / "part-0.parquet")
    elif path.suffix == ".parquet":
        pq.write_table(table, path)
    else:
        path.parent.mkdir(exist_ok=True)
        with pa.output_stream(path) as stream:
            pyarrow.csv.write_csv(table, stream)


def write_baskets(path, rng):
    goods = ["milk", "bread", "butter", "jam", "tea", "eggs"]
    baskets = [rng.choice(goods, rng.integers(1, 5), replace=False) for _ in range(ROWS)]
    path.write_text("".join(",".join(basket) + "\n" for basket in baskets))


TABLES = {
    flights: [
        *["flights/", "flights.csv", "flights.csv.gz", "raw/2013.csv.gz", "today/", "new.csv"],
        *["tomorrow.csv", "january.csv", "february.parquet"],
    ],
    labelled_flights: ["2013/", "2014/"],
    readings: ["2023/", "2024/", "2025/"],
    airports: ["airports.csv"],
    airlines: ["airlines.csv.gz"],
    planes: ["planes.csv.gz"],
    weather: ["weather.csv.gz", "forecast.csv"],
    orders: ["orders/", "orders.csv", "new-orders.csv"],
    sales: ["sales/"],
    bank: ["bank.csv"],
    census: ["census.csv"],
}
WRITERS = {
    **{name: partial(write_table, make) for make, names in TABLES.items() for name in names},
    "groceries.csv": write_baskets,
    "scaleprep-demo/orders": lambda path, rng: demo.generate(path, ROWS),
}


def write_all(folder: Path):
    for seed, (name, write) in enumerate(WRITERS.items()):
        write(folder / name, np.random.default_rng(seed))


# What a page takes for granted, as code that runs before its examples.
_PREP = 'prep = sp.Pipeline([sp.Impute("median"), sp.Scale()])\n'
_SAVED = _PREP + 'prep.fit("flights/").save("prep.scaleprep")'
_RECIPE = """
with open("recipe.toml", "w") as file:
    print("[[step]]", 'use = "impute"', sep="\\n", file=file)
"""
GIVEN = {
    "docs/faults.md": _PREP + _RECIPE,
    "docs/relationships.md": 'orders = sp.read("orders.csv")',
    "docs/running.md": _SAVED,
    "docs/tables.md": """
flights, planes, airports = map(sp.read, ["flights/", "planes.csv.gz", "airports.csv"])
january, february = map(sp.read, ["january.csv", "february.parquet"])
orders, sales = map(sp.read, ["orders/", "sales/"])
""",
    "docs/writing.md": 'data = sp.read("flights/")',
}
