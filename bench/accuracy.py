"""Accuracy against the number of members on public tables, beside one model of all the rows."""

import lightgbm
import pyarrow as pa
import pyarrow.compute as pc

import scaleprep as sp
from bench.jobs import SHARED

MEMBERS = [1, 2, 4, 8, 16]


def adult():
    train, test = (sp.read(SHARED / f"tables/adult.{part}").to_arrow() for part in ("data", "test"))
    return train, test.set_column(14, "column15", pc.utf8_rtrim(test[14], ".")), "column15"


def letters():
    table = sp.read(SHARED / "tables/letter-recognition.data").to_arrow()
    return table[:16_000], table[16_000:], "column1"


def in_memory(train, test, target):
    both = pa.concat_tables([train, test]).to_pandas(strings_to_categorical=True)
    labels = both.pop(target)
    model = lightgbm.LGBMClassifier(verbose=-1).fit(both[: len(train)], labels[: len(train)])
    return model.score(both[len(train) :], labels[len(train) :])


def partitioned(train, test, target, members):
    model = sp.PartitionedClassifier(members=members).fit(train.sort_by(target), target)
    return sp.evaluate(model, test).accuracy


def main():
    print(f"| Table | LightGBM | {' | '.join(map(str, MEMBERS))} |")
    print(f"|---|{'--:|' * (1 + len(MEMBERS))}")
    for tables in (adult, letters):
        split = tables()
        scores = [in_memory(*split), *(partitioned(*split, members) for members in MEMBERS)]
        print(f"| {tables.__name__} | {' | '.join(f'{s:.1%}' for s in scores)} |", flush=True)


if __name__ == "__main__":
    main()
