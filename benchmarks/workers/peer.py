"""peer.py argn|ctgan|tvae baskets|table FILE SEED CAP: train a peer on FILE, and write as many rows to data.parquet.

It runs in the peers' own environment. Settings that are not named here are the peer's defaults.
With the name alone, it imports the peer and ends.
"""

import importlib
import sys
from pathlib import Path

import pandas as pd


def argn(frame: pd.DataFrame, rows: int, seed: int, cap: float, key: str | None = None) -> pd.DataFrame:
    from mostlyai import engine

    engine.set_random_state(seed)
    kinds = {"item": "TABULAR_CATEGORICAL"} if key else None
    engine.split(frame, tgt_context_key=key, tgt_encoding_types=kinds, model_type="TABULAR")
    engine.analyze()
    engine.encode()
    engine.train(max_training_time=cap / 60)
    # The default would write a placeholder for rare values, which the scores would count against it.
    engine.generate(sample_size=rows, rare_category_replacement_method="SAMPLE")
    return pd.read_parquet("engine-ws/SyntheticData")


def ctgan_family(name: str, frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    from ctgan import CTGAN, TVAE

    model = CTGAN(epochs=100) if name == "ctgan" else TVAE()
    model.set_random_state(seed)
    model.fit(frame, list(frame.select_dtypes(exclude="number")))
    return model.sample(len(frame))


def baskets(name: str, path: Path, seed: int, cap: float) -> pd.DataFrame:
    lines = pd.Series(path.read_text().splitlines())
    if name == "argn":
        sequences = lines.str.split(",").explode().rename("item").rename_axis("basket").reset_index()
        made = argn(sequences, len(lines), seed, cap, key="basket").dropna()
        rows = [sorted(set(items)) for _, items in made.groupby("basket", sort=False)["item"]]
    else:
        flags = ctgan_family(name, lines.str.get_dummies(",").astype(bool), seed)
        rows = [list(flags.columns[row]) for row in flags.to_numpy(bool)]
    return pd.DataFrame({"items": rows})


def table(name: str, path: Path, seed: int, cap: float) -> pd.DataFrame:
    frame = pd.read_csv(path).fillna("?")
    return argn(frame, len(frame), seed, cap) if name == "argn" else ctgan_family(name, frame, seed)


if __name__ == "__main__":
    # mostlyai-engine brings these in and never uses them, and they fail to import beside a CPU build of torch.
    sys.modules |= {"torchvision": None, "torchaudio": None}
    name, *job = sys.argv[1:]
    importlib.import_module("mostlyai.engine" if name == "argn" else "ctgan")
    if job:
        layout, path, seed, cap = job
        made = {"baskets": baskets, "table": table}[layout](name, Path(path), int(seed), float(cap))
        made.to_parquet("data.parquet")
