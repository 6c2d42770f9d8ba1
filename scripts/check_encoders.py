"""Compare federations on an encoder's features with a logistic regression on the pooled features.

Usage: python -m scripts.check_encoders WORK --fashion DIR --sst2 DIR [--real] [ENCODER...]

Six sites get Dirichlet(0.3) shares of Fashion-MNIST, as folders of PNG files, or of SST-2, as
tables. Each federation is a new project with the default settings, but six rounds in an exchange.
WORK keeps the cache, so only the first run encodes. It needs `covey[encoders,demo]`.
"""

import csv
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from covey.client import api
from covey.client.base.keys import throwaway_key
from covey.client.base.protocol_names import PROTOCOLS
from covey.client.data.examples import Examples, RawData
from covey.client.data.idx import idx_images, read_idx
from covey.client.data.splits import split_indices
from covey.client.project.data import read_source
from covey.client.project.encoder_choice import EncoderChoice
from covey.client.run.protocols import commands_of
from covey.client.training.evaluate import accuracy
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import save_srs

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = ("timm/resnet18.a1_in1k", "facebook/dinov2-small", TEXT_ENCODER)
SITES, SPLIT, ROUNDS, ALLOWED_GAP = 6, "dirichlet:0.3", 6, 0.02
_IMAGE_POOL, _TEXT_POOL = 700, 1280
_SETUP_POWER = 14


@dataclass(frozen=True)
class Part:
    """Images or sentences, with their classes."""

    inputs: NDArray[Any]
    labels: NDArray[np.str_]

    def __getitem__(self, rows: Any) -> "Part":
        return Part(self.inputs[rows], self.labels[rows])

    def write(self, path: Path) -> Path:
        if self.inputs.ndim == 1:
            with (table := path.with_suffix(".csv")).open("w", newline="") as file:
                rows = zip(self.inputs, self.labels, strict=True)
                csv.writer(file).writerows([("sentence", "label"), *rows])
            return table
        for number, (pixels, label) in enumerate(zip(self.inputs, self.labels, strict=True)):
            (path / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path / label / f"{number}.png")
        return path


def fashion_parts(folder: Path, sizes: tuple[int, int, int]) -> list[Part]:
    """The first training images, and from the test file a pool and the held-out images."""
    files = (read_idx(path) for path in idx_images(folder) if path)
    training, test = (Part(raw.values, raw.required_labels()) for raw in files)
    return [training[: sizes[0]], test[: sizes[1]], test[_IMAGE_POOL:][: sizes[2]]]


def sst2_parts(folder: Path) -> list[Part]:
    """The training file less a pool, the pool, and the development file."""
    training, test = (
        Part(*np.loadtxt(folder / name, str, delimiter="\t", comments=None, skiprows=1).T)
        for name in ("train.tsv", "dev.tsv")
    )
    training = training[np.random.default_rng(0).permutation(len(training.labels))]
    return [training[_TEXT_POOL:], training[:_TEXT_POOL], test]


@dataclass(frozen=True)
class Case:
    """One split of the data, as files in `folder`."""

    folder: Path
    encoder: str
    sites: list[Path]
    pool: Path
    test: Path

    def project(self, protocol: str, **settings: Any) -> api.Project:
        shutil.rmtree(self.folder / protocol, ignore_errors=True)
        return api.new_project(
            self.folder / protocol,
            example=None,
            protocol=protocol,
            state=str(self.folder.parent / "state"),
            model={"encoder": self.encoder},
            data={"label": "label"} if self.pool.suffix else {},
            organizer={"pool": str(self.pool), "shareable": str(self.pool)},
            exchange={"rounds": ROUNDS},
            **settings,
        )

    def features(self, path: Path) -> RawData:
        project = api.open_project(self.folder / "exchange")
        return read_source(project.config.data, path, encoder=EncoderChoice.of(project))

    def pooled(self) -> float:
        """A logistic regression on all the sites' features, with a cross-validated penalty."""
        self.project("exchange")
        sites, test = [*map(self.features, self.sites)], self.features(self.test)
        search = LogisticRegressionCV(
            Cs=np.logspace(-3, 0, 4), cv=3, l1_ratios=(0,), scoring="accuracy", max_iter=300,
            use_legacy_attributes=False,
        )  # fmt: skip
        model = make_pipeline(StandardScaler(), search).fit(
            np.concatenate([site.values for site in sites]),
            np.concatenate([site.required_labels() for site in sites]),
        )
        return float(model.score(test.values, test.labels))

    def simulated(self, protocol: str, seed: int) -> dict[str, float]:
        folder = self.project(protocol).folder
        files = {"sites": self.sites, "test": self.test}
        return api.run_simulation(folder, workers=1, seed=seed, baselines="alone", **files).accuracy

    def real(self, protocol: str) -> float:
        """The mean accuracy after an audited federation on a local chain, a thread a member."""
        shutil.rmtree(scratch := self.folder / "real", ignore_errors=True)
        files = (scratch / f"{number}.json" for number in range(SITES + 1))
        organizer, *keys = (throwaway_key(file, secrets.token_hex()) for file in files)
        with (
            api.local_chain(scratch / "chain", fund=[organizer.address]) as chain,
            api.Background() as members,
        ):
            project = self.project(protocol, chain={"url": chain.url}, relay={"pause": 0})
            if protocol == "exchange":
                save_srs(Srs.generate(_SETUP_POWER), project.path(project.config.exchange.setup))
            api.deploy(project, organizer)
            api.admit(project, organizer, *(key.address for key in keys))
            members.start(api.run_organizer, project, organizer)
            for key, site in zip(keys, self.sites, strict=True):
                members.start(api.run_party, project, key, consent=True, data=site)
            members.wait()
            if findings := api.watch(project).audit().findings:
                raise click.ClickException(f"the audit found {findings}")
            final_model = commands_of(project.config.protocol).final_model
            federation = project.federation()
            models = [
                final_model(project, *federation, key.address, project.state_path(key.address))
                for key in keys
            ]
        test: Examples = models[0].schema.apply(self.features(self.test))
        return fmean(accuracy(model.module, test) for model in models)


def dealt(work: Path, encoder: str, parts: list[Part], seed: int) -> Case:
    training, pool, test = parts
    shutil.rmtree(folder := work / "split", ignore_errors=True)
    folder.mkdir(parents=True)
    strata = np.unique(training.labels, return_inverse=True)[1]
    shares = split_indices(strata, SITES, SPLIT, np.random.default_rng(seed))
    sites = [training[rows].write(folder / f"site-{at}") for at, rows in enumerate(shares)]
    return Case(folder, encoder, sites, pool.write(folder / "pool"), test.write(folder / "test"))


@click.command()
@click.argument("work", type=click.Path(path_type=Path, resolve_path=True))
@click.argument("encoders", nargs=-1, type=click.Choice(ENCODERS))
@click.option("--fashion", type=Path, required=True, help="Fashion-MNIST's four IDX files.")
@click.option("--sst2", type=Path, required=True, help="train.tsv and dev.tsv.")
@click.option(
    "--images",
    type=(int, click.IntRange(max=_IMAGE_POOL), int),
    default=(2400, _IMAGE_POOL, 1000),
    show_default=True,
    help="How many for the sites, for the pool and for measuring.",
)
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="exchange", show_default=True)
@click.option("--seeds", default=3, show_default=True, help="How many splits.")
@click.option("--real", is_flag=True, help="Run each split on a chain, in place of simulating it.")
def main(
    work: Path,
    encoders: tuple[str, ...],
    fashion: Path,
    sst2: Path,
    images: tuple[int, int, int],
    protocol: str,
    seeds: int,
    real: bool,
) -> None:
    missed = []
    for encoder in encoders or ENCODERS:
        parts = sst2_parts(sst2) if encoder == TEXT_ENCODER else fashion_parts(fashion, images)
        pooled, results = None, []
        for seed in range(seeds):
            case = dealt(work, encoder, parts, seed)
            pooled = pooled or case.pooled()
            found = {"covey": case.real(protocol)} if real else case.simulated(protocol, seed)
            results.append(found["covey"])
            shown = ", ".join(f"{name} {value:.1%}" for name, value in found.items())
            click.echo(f"{encoder}, split {seed}: {shown}, pooled {pooled:.1%}")
        if fmean(results) < (pooled or 0) - ALLOWED_GAP:
            missed.append(encoder)
    if missed:
        raise click.ClickException(f"over 2 points below the pooled regression: {missed}")


if __name__ == "__main__":
    main()
