"""One profile of one checkout: its runs, its folders and the fingerprints of its outputs."""

import os
from pathlib import Path

from dnl_lib import DnlError
from dnl_lib.config import NormalMaps, Run, find_root, read_params, require, resolve
from dnl_lib.data.catalog import obtain
from dnl_lib.data.download import Hashes
from dnl_lib.files import code_fingerprint, fingerprint
from dnl_lib.settings import DatasetName, Settings

OFFICIAL = "official files"
SCORING_KEYS = {"ordinal_scores", "training_scores"}  # settings that leave the weights alone
STORE_CODE = ("data/sample", "data/store", "geometry/camera", "geometry/plane_fit")
READER_CODE = {  # what each reader uses besides
    "nyu_raw": ("data/nyu", "data/kinect", "geometry/projection"),
    "kitti": ("geometry/projection",),
    "voc": ("data/archives",),
    "snow": ("data/nyu", "data/archives"),
}
INPUT_CODE = ("data/augment", "data/frames", "geometry/grid", "models/trunks", "training/caches")
INFERENCE_CODE = ("evaluation/inference", "evaluation/placement")
TRAINING_CODE = (
    "training/*",
    "data/sparse",
    "data/classes",
    "geometry/normals",
    "losses",
    "models/__init__",
)
SCORING_CODE = ("evaluation/evaluator", "evaluation/bootstrap", "evaluation/pairs", "metrics")


def store_code(dataset: str) -> str:
    return code_fingerprint(*STORE_CODE, f"data/{dataset}", *READER_CODE.get(dataset, ()))


def training_code(settings: Settings) -> str:
    inference = INFERENCE_CODE if settings.inputs == "predicted" else ()
    return code_fingerprint(*INPUT_CODE, *TRAINING_CODE, *inference, f"models/{settings.network}")


def scoring_code() -> str:
    return code_fingerprint(*SCORING_CODE, *INFERENCE_CODE, "evaluation/normal_maps")


def datasets_of(settings: Settings) -> list[DatasetName]:
    return [settings.dataset, "nyu_raw"] if settings.raw_per_scene else [settings.dataset]


def downloads_root(root: Path | None = None) -> Path:
    """DNL_DATA, or else a folder in the checkout."""
    if named := os.environ.get("DNL_DATA"):
        return Path(named).expanduser().absolute()
    try:
        return (root or find_root()) / "data" / "downloads"
    except DnlError:
        raise DnlError("Set DNL_DATA to the folder where data sets are, or may be put.") from None


def describe_sources(sources: dict[Path, str | None], hashes: Hashes) -> dict[str, str]:
    files = dict(zip(hashes.of_all(list(sources)), sources.values()))
    if any(official not in (None, found) for found, official in files.items()):
        origin = "a copy whose checksum differs from the official file's"
    else:
        origin = OFFICIAL if all(files.values()) else "files with no official checksum"
    return {"origin": origin, "hash": fingerprint(sorted(files))}


class Project:
    def __init__(self, profile: str | None = None, root: Path | None = None) -> None:
        self.root = root or find_root()
        self.params = read_params(self.root)
        self.name = profile or self.params.profile
        self.runs = resolve(self.params, self.name)
        self.profile = self.params.profiles[self.name]
        self.data = self.root / "data" / self.name
        self.reports = self.root / "reports" / self.name
        self.hashes = Hashes(self.root / "data" / "hashes.json")
        self._sources: dict[str, dict[Path, str | None]] = {}

    def run(self, name: str) -> Run:
        """A run that is switched on."""
        require(name, self.runs, "run")
        if self.runs[name].off:
            raise DnlError(f"{name} is off in profile {self.name}: it {self.runs[name].off}.")
        return self.runs[name]

    def downloads(self, dataset: str) -> Path:
        if self.profile.generated:
            return self.data / "generated" / dataset
        return downloads_root(self.root) / dataset

    def model_path(self, run: Run) -> Path:
        return self.data / "runs" / run.name / "model.safetensors"

    def scores_path(self, name: str) -> Path:
        return self.reports / "runs" / f"{name}.json"

    def sources(self, dataset: str) -> dict[Path, str | None]:
        """A data set's files, fetched if need be, each with its official hash where known."""
        if dataset not in self._sources:
            folder = self.downloads(dataset)
            self._sources[dataset] = obtain(dataset, folder, self.profile.generated)
            if dataset == "nyu_raw":  # the labelled set says which scenes are for testing
                self._sources[dataset] |= self.sources("nyu")
        return self._sources[dataset]

    def provenance(self, dataset: str) -> dict[str, str]:
        """Whether the files are the official ones, and their hash."""
        described = describe_sources(self.sources(dataset), self.hashes)
        return described | {"origin": "generated scenes"} if self.profile.generated else described

    def store_fingerprint(self, dataset: str) -> str:
        return fingerprint(self.provenance(dataset)["hash"], store_code(dataset))

    def model_fingerprint(self, run: Run) -> str:
        settings = run.settings.model_dump(exclude=SCORING_KEYS)
        stores = [self.store_fingerprint(dataset) for dataset in datasets_of(run.settings)]
        after = run.after and self.model_fingerprint(run.after)
        return fingerprint(settings, stores, training_code(run.settings), after)

    def recipe_fingerprint(self, run: Run) -> str:
        """Settings and code behind a run's scores: all that can be checked without the data."""
        readers = [store_code(dataset) for dataset in datasets_of(run.settings)]
        after = run.after and self.recipe_fingerprint(run.after)
        code = training_code(run.settings), scoring_code()
        pair_file, maps = self._other_truth(run.settings)
        truth = pair_file, maps and maps.model_dump()
        return fingerprint(run.settings.model_dump(), readers, code, after, truth)

    def scores_fingerprint(self, run: Run) -> str:
        pair_file, maps = self._other_truth(run.settings)
        files = sorted((self.root / maps.folder).glob("*.*")) if maps else []
        hashes = self.hashes.of_all([*files, self.root / pair_file] if pair_file else files)
        return fingerprint(self.model_fingerprint(run), self.recipe_fingerprint(run), hashes)

    def _other_truth(self, settings: Settings) -> tuple[str | None, NormalMaps | None]:
        """The profile's pair file and normal maps, where a run is scored against them."""
        pairs = self.profile.pair_files.get(settings.dataset) if settings.ordinal_scores else None
        has_normals = settings.dataset == "nyu" and "normals" in settings.tasks
        return pairs, self.profile.ladicky if has_normals else None
